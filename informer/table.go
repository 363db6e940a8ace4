package informer

import (
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/types"
)

// A leanMap is a map that gives memory back as it empties, which Go's does not.
// The zero value is ready. Read m directly.
type leanMap[K comparable, V any] struct {
	m    map[K]V
	peak int
}

func (l *leanMap[K, V]) set(k K, v V) {
	if l.m == nil {
		l.m = map[K]V{}
	}
	l.m[k] = v
	l.peak = max(l.peak, len(l.m))
}

func (l *leanMap[K, V]) delete(k K) {
	delete(l.m, k)
	switch n := len(l.m); {
	case n == 0:
		*l = leanMap[K, V]{}
	case n < l.peak/4 && l.peak > 32:
		smaller := make(map[K]V, n)
		maps.Copy(smaller, l.m)
		l.m, l.peak = smaller, n
	}
}

// A table holds entries by namespace and name. The zero value is ready.
type table[T Object] struct {
	namespaces leanMap[string, *leanMap[string, *entry[T]]]
	size       int
}

func (t *table[T]) get(key types.NamespacedName) *entry[T] {
	if names := t.namespaces.m[key.Namespace]; names != nil {
		return names.m[key.Name]
	}
	return nil
}

// set stores e under key, or removes what is there if e is nil.
func (t *table[T]) set(key types.NamespacedName, e *entry[T]) {
	names := t.namespaces.m[key.Namespace]
	if names == nil {
		if e == nil {
			return
		}
		names = new(leanMap[string, *entry[T]])
		t.namespaces.set(key.Namespace, names)
	}
	t.size -= len(names.m)
	if e != nil {
		names.set(key.Name, e)
	} else if names.delete(key.Name); len(names.m) == 0 {
		t.namespaces.delete(key.Namespace)
	}
	t.size += len(names.m)
}

// in yields the entries of a namespace, or all of them for "".
func (t *table[T]) in(namespace string) iter.Seq[*entry[T]] {
	return func(yield func(*entry[T]) bool) {
		each := func(names *leanMap[string, *entry[T]]) bool {
			for _, e := range names.m {
				if !yield(e) {
					return false
				}
			}
			return true
		}
		if namespace != "" {
			if names := t.namespaces.m[namespace]; names != nil {
				each(names)
			}
			return
		}
		for _, names := range t.namespaces.m {
			if !each(names) {
				return
			}
		}
	}
}

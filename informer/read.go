package informer

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

// Get returns the cached object, or nil and no error if it is absent or filtered
// out. The key of a cluster-scoped object has no namespace. If the cache cannot
// tell, the error wraps ErrUnavailable and the cause.
//
// Caches lag the server and each other. Before destroying something because an
// object is absent, confirm that with GetLive.
func (i *Informer[T]) Get(key types.NamespacedName) (T, error) {
	i.mu.RLock()
	e, bad, err := i.objects.get(key), i.bad.get(key), i.health.gap(key.Namespace)
	i.mu.RUnlock()

	var none T
	if err == nil && bad != nil {
		err = bad.err()
	}
	if err != nil {
		return none, fmt.Errorf("%s %v is %w: %w", i.source.name.Load(), klog.KRef(key.Namespace, key.Name), ErrUnavailable, err)
	}
	if e == nil {
		return none, nil
	}
	return e.body.object(), nil
}

// List returns the cached objects in a namespace that match s, ordered by
// namespace and name. "" means every namespace, and a nil s every object.
//
// If the cache cannot tell, the error wraps ErrUnavailable. If it may lack only
// some, List returns the rest and an error that wraps ErrIncomplete.
func (i *Informer[T]) List(namespace string, s labels.Selector) ([]T, error) {
	matches := func(e *entry[T]) bool { return s == nil || s.Empty() || s.Matches(e.body.labels()) }
	return i.query(namespace, matches, func(yield func(*entry[T]) bool) {
		for e := range i.objects.in(namespace) {
			if matches(e) && i.bad.get(e.key) == nil && !yield(e) {
				return
			}
		}
	}, &i.bad)
}

// query returns the objects of found, which it runs under the read lock. The result
// is incomplete if an entry in one of the unreadable tables may match.
func (i *Informer[T]) query(namespace string, mayMatch func(*entry[T]) bool, found iter.Seq[*entry[T]], unreadable ...*table[T]) ([]T, error) {
	entries, err := func() ([]*entry[T], error) {
		i.mu.RLock()
		defer i.mu.RUnlock()
		if err := i.health.gap(namespace); err != nil {
			return nil, fmt.Errorf("%s are %w: %w", i.source.name.Load(), ErrUnavailable, err)
		}
		var missing error
		if namespace == "" {
			missing = i.health.someGap()
		}
		for _, t := range unreadable {
			for e := range t.in(namespace) {
				if missing == nil && mayMatch(e) {
					missing = fmt.Errorf("%v: %w", klog.KRef(e.key.Namespace, e.key.Name), e.err())
				}
			}
		}
		if missing != nil {
			missing = fmt.Errorf("the list of %s is %w: %w", i.source.name.Load(), ErrIncomplete, missing)
		}
		return slices.Collect(found), missing
	}()
	if len(entries) == 0 {
		return nil, err
	}
	objects := make([]T, len(entries))
	for n, e := range sorted(entries) {
		objects[n] = e.body.object()
	}
	return objects, err
}

// sorted sorts entries in place.
func sorted[T Object](entries []*entry[T]) []*entry[T] {
	slices.SortFunc(entries, func(a, b *entry[T]) int {
		if a.key.Namespace != b.key.Namespace {
			return cmp.Compare(a.key.Namespace, b.key.Namespace)
		}
		return cmp.Compare(a.key.Name, b.key.Name)
	})
	return entries
}

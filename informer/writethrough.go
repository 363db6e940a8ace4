package informer

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/wire"
)

// eachFeed calls do, with no lock held, for the feeds that cover a namespace.
func eachFeed[T Object](c *Client, r *resource, namespace string, do func(*feed[T])) {
	for _, s := range sourcesOf[T](c, r) {
		s.mu.Lock()
		f := s.feeds[namespace]
		if f == nil && s.perNamespace == nil {
			f = s.feeds[""]
		}
		s.mu.Unlock()
		if f != nil {
			do(f)
		}
	}
}

// A past is what the feeds knew before a write was sent.
type past[T Object] map[*feed[T]]memory[T]

type memory[T Object] struct {
	newest string
	lists  int
	known  string // the version up to which it knew of the name
	cached *entry[T]
}

func recall[T Object](c *Client, r *resource, key types.NamespacedName) past[T] {
	p := past[T]{}
	eachFeed(c, r, key.Namespace, func(f *feed[T]) {
		f.change(func() {
			if !f.ready || !f.ordered {
				return
			}
			known := f.cursor
			if own, ok := f.ahead.m[key]; ok && after(own.version, known) {
				known = own.version
			}
			p[f] = memory[T]{f.newest, f.lists, known, f.objects.get(key)}
		})
	})
	return p
}

// skippedBy reports whether showing obj, which was written on top of the version
// base, takes a cache past a change that it has not reported. The write's event then
// stands for that change too, so it must not count as the run's own.
func (p past[T]) skippedBy(obj T, base string) bool {
	for f, before := range p {
		if after(base, before.known) {
			if matches, sure := f.selectors.match(obj); before.cached != nil || matches && sure {
				return true
			}
		}
	}
	return false
}

// checkNew is given a version that the write made. If a feed had seen it or a
// later one before, then the server has gone back.
func (p past[T]) checkNew(version string) {
	for f, before := range p {
		f.change(func() {
			if f.ready && f.lists == before.lists && isOrdered(version) && !after(version, before.newest) {
				f.rewind()
			}
		})
	}
}

// showWrite puts a write's result in every cache that it belongs in. obj is raw,
// decoded.
func showWrite[T Object](ctx context.Context, c *Client, r *resource, obj T, raw wire.Object) {
	eachFeed(c, r, obj.GetNamespace(), func(f *feed[T]) {
		matches, sure := f.selectors.match(obj)
		result := change[T]{newEntry[T](obj), event.LeftFilter}
		if matches {
			var err error
			if result.entry, err = f.read(ctx, r, raw, f.known); err != nil {
				return // cannot be: it has been decoded once
			}
		}
		f.change(func() {
			if sure || f.objects.get(result.key) != nil {
				f.publish(f.wrote(result), nil)
			}
		})
	})
}

// showDelete takes an object out of every cache. seen is a version of it, if one
// is known. Whatever p had under its name is gone too.
func showDelete[T Object](c *Client, r *resource, key types.NamespacedName, uid types.UID, seen string, p past[T]) {
	eachFeed(c, r, key.Namespace, func(f *feed[T]) {
		seen, version := seen, seen
		if cached := p[f].cached; cached != nil && !after(version, cached.version) {
			if version = cached.version; cached.uid == uid {
				seen = version
			}
		}
		f.change(func() { f.publish(f.removed(key, uid, seen, version), nil) })
	})
}

// isFinalized reports whether a response shows an object that nothing holds back
// any longer, and which the server has therefore removed.
func isFinalized(r *resource, obj Object) bool {
	grace := obj.GetDeletionGracePeriodSeconds()
	if obj.GetDeletionTimestamp() == nil || len(obj.GetFinalizers()) > 0 || grace != nil && *grace != 0 {
		return false
	}
	switch obj := obj.(type) { // a Namespace has finalizers in its spec too
	case *corev1.Namespace:
		return len(obj.Spec.Finalizers) == 0
	case *unstructured.Unstructured:
		finalizers, _, _ := unstructured.NestedStringSlice(obj.Object, "spec", "finalizers")
		return !r.isNamespaces() || len(finalizers) == 0
	}
	return !r.isNamespaces()
}

func (r *resource) isNamespaces() bool { return r.Group == "" && r.plural == "namespaces" }

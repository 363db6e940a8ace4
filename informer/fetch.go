package informer

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/run"
)

// Fetch is Get that subscribes. When ctx is a reconcile's, its key is queued again
// whenever the object changes, appears, vanishes or becomes available. With any
// other context it is just Get.
//
// A successful run replaces its key's subscriptions, and a failed one adds to
// them. So Get the object being reconciled, and Fetch what it refers to: once it
// is deleted, its last run fetches nothing and leaves nothing behind.
func (i *Informer[T]) Fetch(ctx context.Context, key types.NamespacedName) (T, error) {
	depend(ctx, func(s run.Subscriber) run.Topic { return i.subscriptions.objects.subscribe(key, s) })
	return i.Get(key)
}

// FetchList is List that subscribes, as Fetch does: the running key is queued
// again when an object in the result changes, arrives or leaves.
func (i *Informer[T]) FetchList(ctx context.Context, namespace string, s labels.Selector) ([]T, error) {
	if q, ok := newListQuery(namespace, s); ok {
		depend(ctx, func(sub run.Subscriber) run.Topic { return i.subscriptions.lists.subscribe(q, sub) })
	}
	return i.List(namespace, s)
}

// depend subscribes the running key, if there is one. It comes before the read,
// so that no change can fall between the two.
func depend(ctx context.Context, subscribe func(run.Subscriber) run.Topic) {
	if record := run.From(ctx); record != nil {
		record.Depend(subscribe)
	}
}

// subscriptions are the keys that fetched from one informer.
type subscriptions struct {
	objects topics[types.NamespacedName]
	lists   listTopics
}

// wakeWhere wakes everything that was fetched from the chosen namespaces.
func (s *subscriptions) wakeWhere(kind string, chosen func(namespace string) bool) {
	found := s.objects.where(func(key types.NamespacedName) bool { return chosen(key.Namespace) })
	wakeAll(s.lists.where(found, chosen), run.Change{Kind: kind})
}

// wake queues the keys whose reads would now give something else.
func (i *Informer[T]) wake(steps []step[T], before, now *health) {
	subs, kind := &i.subscriptions, i.source.kindName()
	if !before.sameGaps(now) {
		subs.wakeWhere(kind, func(namespace string) bool { return before.differs(now, namespace) })
	}
	for _, s := range steps {
		found := subs.objects.of(nil, s.cause.key)
		for _, e := range [...]*entry[T]{s.was, s.is} {
			if e != nil {
				found = subs.lists.matching(found, e.key.Namespace, e.body.labels)
			}
		}
		wakeAll(found, s.change(kind))
	}
}

// change tells a subscriber of the step.
func (s step[T]) change(kind string) run.Change {
	c := run.Change{Kind: kind, NamespacedName: s.cause.key}
	// An object that comes or goes with its namespace has no version of its own.
	if s.was == nil || s.was.version != s.cause.version {
		c.Version = run.Version{UID: s.cause.uid, ResourceVersion: s.cause.version}
	}
	return c
}

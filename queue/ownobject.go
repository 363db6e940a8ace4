package queue

import (
	"hash/maphash"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/run"
)

// A key that fetches its own object would stay subscribed for ever once that object is deleted. This
// file decides when such a subscription ends.

// keepDeleted is how long after a key's last run the queue remembers that the key's object was deleted.
// The deletion of the object's children goes on queueing the key for a while.
const keepDeleted = 10 * time.Minute

// releaseOwnObject marks the key's own object as no longer needed, if the run fetched that object, the
// object is absent, and mayRelease allows it.
func (w *worker[K]) releaseOwnObject() {
	q := w.q
	q.mu.Lock()
	origins := q.origins
	var topics []run.Topic
	if d := q.record(w.record).detail; d != nil && d.dependencies != nil && len(origins) > 0 {
		topics = slices.Collect(maps.Keys(d.dependencies.topics))
	}
	q.mu.Unlock()

	// Absent takes a cache's lock, which a large list can hold for long.
	for _, o := range origins {
		for _, topic := range topics {
			if o.coverage != noObjects && q.isAbsentObject(w.attempt.key, o, topic) {
				q.mu.Lock()
				if w.mayRelease(o) {
					q.record(w.record).detail.dependencies.release(topic)
				}
				q.mu.Unlock()
			}
		}
	}
}

// isAbsentObject reports whether topic is the object that key names in o's informer, and is absent.
func (q *Queue[K]) isAbsentObject(key K, o origin, topic run.Topic) bool {
	name, absent := o.Absent(topic)
	return absent && q.typed.keyOf(&metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}) == key
}

// mayRelease reports whether the running key can do without its subscription to its own object, which is
// absent from o's informer.
//
// A handler that gives every object to AddObject queues the key if the object appears. Any other handler
// may leave the object out, so the subscription is kept, unless that handler has reported the object's
// deletion and the key is not waiting.
func (w *worker[K]) mayRelease(o origin) bool {
	if o.coverage == allObjects {
		return true
	}
	q, r := w.q, w.q.record(w.record)
	object := version(maphash.Comparable(seed, [2]any{o.Origin, w.attempt.key}))
	if !q.hasOwnEvent(r, o.kind) && !q.deleted.has(object) {
		return false
	}
	q.remember(&q.deleted, object)
	return w.result.outcome != meter.Waiting
}

// hasOwnEvent reports whether an event on the key's own object of this kind is among the key's causes.
func (q *Queue[K]) hasOwnEvent(r *record, kind string) bool {
	return r.kind != 0 && q.kinds[r.kind-1] == kind ||
		slices.ContainsFunc(r.detail.causes, func(c cause) bool { return c.source == ownEvent && c.kind == kind })
}

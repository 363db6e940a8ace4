package handler

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/flat"
	"github.com/reconq/reconq/queue"
)

// Map queues the keys of each object that is added, deleted, or updated in a way
// that passes when. An update queues the keys of both the old and the new object,
// each once, so a key also learns that an object no longer concerns it.
func Map[T metav1.Object, K comparable](q *queue.Queue[K], keys func(T) []K, when ...Predicate) cache.ResourceEventHandler {
	need(q != nil && keys != nil, "Map", "a queue and a function", when)
	return &adapter{needs: needsOf[T](when), replayable: true, handle: func(e event.Event) {
		if passes(e, when) {
			addKeys(q, typed[T](e), keys)
		}
	}}
}

func addKeys[T metav1.Object, K comparable](q *queue.Queue[K], e Event[T], keys func(T) []K) {
	queued := map[K]bool{}
	add := func(obj T) {
		for _, key := range keys(obj) {
			if !queued[key] {
				queued[key] = true
				// The old object's keys also get the latest state as their cause. The old state may be a key's own write,
				// and the queue would then mistake this change for that write.
				q.AddFor(flat.Detach(key), e.latest())
			}
		}
	}
	if e.Type == Updated {
		add(e.Old)
	}
	add(e.latest())
}

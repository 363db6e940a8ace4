package queue

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/run"
)

// dependencies are the topics that a key is subscribed to. There is at least one.
type dependencies struct {
	subscriber run.Subscriber
	topics     map[run.Topic]bool // true if the latest run has fetched it
}

// A subscriber is a key, as the informers that wake it know it.
type subscriber[K comparable] struct {
	q   *Queue[K]
	key K
}

// Depend implements run.Record.
func (a *attempt[K]) Depend(subscribe func(run.Subscriber) run.Topic) {
	w, q := a.worker, a.worker.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.attempt != a || w.meanwhile.cancelled {
		return
	}
	d := q.record(w.record).more()
	if d.dependencies == nil {
		d.dependencies = &dependencies{subscriber[K]{q, a.key}, map[run.Topic]bool{}}
	}
	d.dependencies.topics[subscribe(d.dependencies.subscriber)] = true
}

// Wake implements run.Subscriber.
func (s subscriber[K]) Wake(c run.Change) {
	q := s.q
	hash, group := q.locate(s.key)
	req := request{
		priority: Normal, cause: cause{source: dependency, kind: c.Kind, object: c.NamespacedName},
		uid: c.UID, version: versionOf(c.Version),
	}
	q.mu.Lock()
	defer q.mu.Unlock()

	// The call may have been on its way when the key was cancelled.
	if i := q.records.find(s.key, hash); i != 0 {
		if d := q.record(i).detail; d != nil && d.dependencies != nil {
			q.request(i, group, &req)
		}
	}
}

// dropNeedlessTopics ends the subscriptions to what the latest run did not fetch, and to the
// key's own object if that is gone, since its handler will queue the key if it returns. It is not
// for a failure that will be retried, which may have stopped short of some fetches.
func (q *Queue[K]) dropNeedlessTopics(i id, hadOwnEvent bool) {
	n := q.records.at(i)
	n.value.detail.unsubscribe(func(topic run.Topic, fetched bool) bool {
		return !fetched || q.isOwnAndGone(n.key, topic, hadOwnEvent)
	})
}

// isOwnAndGone believes a handler that passes on only some objects just after it has queued the
// key. At any other time, the absent object may be one that it would not pass on.
func (q *Queue[K]) isOwnAndGone(key K, topic run.Topic, hadOwnEvent bool) bool {
	for origin, feed := range q.origins {
		if feed == feedsNone || feed == feedsSome && !hadOwnEvent {
			continue
		}
		if name, ok := origin.Absent(topic); ok {
			return q.typed.keyOf(&metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}) == key
		}
	}
	return false
}

func everyTopic(run.Topic, bool) bool { return true }

func (d *detail) unsubscribe(selected func(topic run.Topic, fetched bool) bool) {
	deps := d.dependencies
	if deps == nil {
		return
	}
	for topic, fetched := range deps.topics {
		if selected(topic, fetched) {
			topic.Unsubscribe(deps.subscriber)
			delete(deps.topics, topic)
		}
	}
	if len(deps.topics) == 0 {
		d.dependencies = nil
	}
}

// resetFetches is called when a run starts.
func (d *detail) resetFetches() {
	if d.dependencies != nil {
		for topic := range d.dependencies.topics {
			d.dependencies.topics[topic] = false
		}
	}
}

package queue

import "github.com/reconq/reconq/internal/run"

// dependencies are the topics that a key is subscribed to. There is at least one.
type dependencies struct {
	subscriber run.Subscriber
	topics     map[run.Topic]bool // true if the run in progress has fetched it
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
	req := request{Normal, cause{dependency, c.Kind, c.NamespacedName}, versionOf(c.Version)}
	q.mu.Lock()
	defer q.mu.Unlock()

	// The call may have been on its way when the key was cancelled.
	if i := q.records.find(s.key, hash); i != 0 {
		if d := q.record(i).detail; d != nil && d.dependencies != nil {
			q.request(i, group, &req)
		}
	}
}

// A selection of topics to unsubscribe from.
type selection uint8

const (
	noTopic     selection = iota // after a failure, which may have stopped short of some fetches
	staleTopics                  // after a success: those that the run did not fetch
	everyTopic
)

// unsubscribe ends the selected subscriptions, and marks the rest as not fetched.
func (d *detail) unsubscribe(which selection) {
	deps := d.dependencies
	if deps == nil {
		return
	}
	for topic, fetched := range deps.topics {
		if which == everyTopic || which == staleTopics && !fetched {
			topic.Unsubscribe(deps.subscriber)
			delete(deps.topics, topic)
		} else {
			deps.topics[topic] = false
		}
	}
	if len(deps.topics) == 0 {
		d.dependencies = nil
	}
}

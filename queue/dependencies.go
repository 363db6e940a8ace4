package queue

import (
	"cmp"
	"maps"
	"slices"

	"github.com/reconq/reconq/internal/run"
)

// dependencies are the topics that a key is subscribed to. There is at least one.
type dependencies struct {
	subscriber run.Subscriber
	topics     map[run.Topic]bool // true if the key's latest run needs the topic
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
	if w.attempt != a || w.duringRun.cancelled {
		return
	}
	d := q.record(w.record).ensureDetail()
	if d.dependencies == nil {
		d.dependencies = &dependencies{subscriber[K]{q, a.key}, map[run.Topic]bool{}}
	}
	d.dependencies.topics[subscribe(d.dependencies.subscriber)] = true
	w.fetched.Store(true)
}

// Wake implements run.Subscriber.
func (s subscriber[K]) Wake(c run.Change) {
	q := s.q
	hash, group := q.locate(s.key)
	req := request{
		priority: Normal, cause: cause{source: dependency, kind: c.Kind, object: c.NamespacedName},
		uid: c.UID, version: versionOf(c.Version),
	}
	req.known = recentWrites.lookup(req.uid, req.version)
	q.mu.Lock()
	defer q.mu.Unlock()

	// The call may have been on its way when the key was cancelled.
	if i := q.records.find(s.key, hash); i != 0 {
		if d := q.record(i).detail; d != nil && d.dependencies != nil {
			q.request(i, group, &req)
		}
	}
}

// A Dependency describes something that a key has fetched, and is woken by.
type Dependency struct {
	// Name is such as "Secret shop/tls" or "each Pod in shop with app=web".
	Name string `json:"name"`
	// Absent is true for one object that the informer does not have.
	Absent bool `json:"absent,omitempty"`
}

// describe returns what a KeyStatus shows of deps, which may be nil. The caller does not hold the lock.
func (q *Queue[K]) describe(deps *dependencies) []Dependency {
	if deps == nil {
		return nil
	}
	q.mu.Lock()
	topics := slices.Collect(maps.Keys(deps.topics))
	q.mu.Unlock()

	var absent, present []Dependency
	for _, topic := range topics {
		d := Dependency(topic.Describe())
		if d.Name = clip(d.Name); d.Absent {
			absent = append(absent, d)
		} else {
			present = append(present, d)
		}
	}
	byName := func(a, b Dependency) int { return cmp.Compare(a.Name, b.Name) }
	slices.SortFunc(absent, byName)
	slices.SortFunc(present, byName)
	return slices.Clone(append(absent, present...)[:min(len(topics), maxListed)])
}

// release marks one topic as not needed. The receiver may be nil.
func (deps *dependencies) release(topic run.Topic) {
	if deps != nil && deps.topics[topic] {
		deps.topics[topic] = false
	}
}

// releaseAll marks every topic as not needed, until a run fetches it again. The receiver may be nil.
func (deps *dependencies) releaseAll() {
	if deps != nil {
		for topic := range deps.topics {
			deps.topics[topic] = false
		}
	}
}

// dropUnusedTopics ends the subscriptions that the latest run does not need. It is not called after
// a failure that will be retried, because the run may have stopped before some of its fetches.
func (d *detail) dropUnusedTopics() {
	deps := d.dependencies
	if deps == nil {
		return
	}
	for topic, needed := range deps.topics {
		if !needed {
			topic.Unsubscribe(deps.subscriber)
			delete(deps.topics, topic)
		}
	}
	if len(deps.topics) == 0 {
		d.dependencies = nil
	}
}

package informer

import (
	"sync"

	"github.com/reconq/reconq/internal/run"
)

// topics finds the subscribers to a query. The zero value is ready. Its lock is
// taken under a queue's, so subscribers are returned to be woken, not called.
type topics[Q comparable] struct {
	mu      sync.Mutex
	byQuery leanMap[Q, *topic[Q]]
}

// A topic is a query that has subscribers. Most have one, which needs no map.
type topic[Q comparable] struct {
	owner  *topics[Q]
	query  Q
	first  run.Subscriber
	others leanMap[run.Subscriber, struct{}]
}

func (ts *topics[Q]) subscribe(q Q, s run.Subscriber) *topic[Q] {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byQuery.m[q]
	if t == nil {
		t = &topic[Q]{owner: ts, query: q, first: s}
		ts.byQuery.set(q, t)
	} else if t.first != s {
		t.others.set(s, struct{}{})
	}
	return t
}

func (t *topic[Q]) Unsubscribe(s run.Subscriber) {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	if t.others.delete(s); t.first == s {
		t.first = nil
	}
	if t.first == nil && len(t.others.m) == 0 && t.owner.byQuery.m[t.query] == t {
		t.owner.byQuery.delete(t.query)
	}
}

func (t *topic[Q]) appendTo(found []run.Subscriber) []run.Subscriber {
	if t.first != nil {
		found = append(found, t.first)
	}
	for s := range t.others.m {
		found = append(found, s)
	}
	return found
}

// of appends the subscribers to the given queries.
func (ts *topics[Q]) of(found []run.Subscriber, queries ...Q) []run.Subscriber {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, q := range queries {
		if t := ts.byQuery.m[q]; t != nil {
			found = t.appendTo(found)
		}
	}
	return found
}

// where scans every query. It is for rare changes that touch many.
func (ts *topics[Q]) where(match func(Q) bool) (found []run.Subscriber) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for q, t := range ts.byQuery.m {
		if match(q) {
			found = t.appendTo(found)
		}
	}
	return found
}

// wakeAll wakes each subscriber once, however often it is listed.
func wakeAll(subscribers []run.Subscriber, why run.Change) {
	if len(subscribers) == 1 {
		subscribers[0].Wake(why)
		return
	}
	woken := make(map[run.Subscriber]bool, len(subscribers))
	for _, s := range subscribers {
		if !woken[s] {
			woken[s] = true
			s.Wake(why)
		}
	}
}

package cache

import (
	"context"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/flat"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/shrink"
	"github.com/reconq/reconq/internal/store"
)

// topics are the queries that keys have fetched from one View or Index.
type topics struct {
	view *View

	mu sync.Mutex
	// A query is an objectName, a selector's fingerprint or an index's key.
	byQuery shrink.Groups[string, any, *topic] // by namespace
	// Each list's topic is also filed under the label values that its selector demands, so that a
	// changed object is tested only against the selectors that demand one of its labels. A selector
	// that demands no value is filed under a bucket that has only the namespace.
	byLabel shrink.Groups[labelBucket, *topic, struct{}]
	serial  uint64 // counts subscriptions, which gives them an order
}

type objectName string

// A topic is a query that has subscribers. It implements run.Topic.
type topic struct {
	owner     *topics
	namespace string
	query     any
	list      *listTopic // nil unless it is a list

	// Most topics have one subscriber, which needs no map.
	first  subscription
	others shrink.Map[run.Subscriber, uint64]
}

type listTopic struct {
	selector labels.Selector
	buckets  []labelBucket
}

type subscription struct {
	subscriber run.Subscriber
	serial     uint64
}

// subscribe makes the running key, if there is one, depend on a query. selector is nil
// unless the query is a list.
func (ts *topics) subscribe(ctx context.Context, namespace string, query any, selector labels.Selector) {
	record := run.From(ctx)
	if record == nil {
		return
	}
	record.Depend(func(s run.Subscriber) run.Topic {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.serial++
		t := ts.byQuery.Group(namespace).Get(query)
		if t == nil {
			t = &topic{owner: ts, namespace: strings.Clone(namespace), query: detach(query), first: subscription{subscriber: s, serial: ts.serial}}
			ts.addLocked(t, selector)
		} else if t.first.subscriber != s && t.others.Get(s) == 0 {
			t.others.Set(s, ts.serial)
		}
		return t
	})
}

// detach copies a query's strings, which may be parts of a large object. The commonest query needs no reflection.
func detach(query any) any {
	if name, ok := query.(objectName); ok {
		return objectName(strings.Clone(string(name)))
	}
	return flat.Detach(query)
}

func (ts *topics) addLocked(t *topic, selector labels.Selector) {
	ts.byQuery.Set(t.namespace, t.query, t)
	if selector == nil {
		return
	}
	if own, ok := flat.Copy(&selector); ok { // Unlike DeepCopySelector, it copies the strings too.
		selector = *own
	} else {
		selector = selector.DeepCopySelector()
	}
	buckets, _ := narrowest(t.namespace, selector, func(b labelBucket) int { return ts.byLabel.Group(b).Len() })
	if buckets == nil {
		buckets = []labelBucket{{namespace: t.namespace}}
	}
	t.list = &listTopic{selector: selector, buckets: buckets}
	for _, b := range buckets {
		ts.byLabel.Set(b, t, struct{}{})
	}
}

// Unsubscribe implements run.Topic.
func (t *topic) Unsubscribe(s run.Subscriber) {
	wasLast := t.remove(s)
	if key, ok := t.object(); ok && wasLast {
		t.owner.view.unwanted(key)
	}
}

// remove ends a subscription, and the topic too if no other is left.
func (t *topic) remove(s run.Subscriber) (wasLast bool) {
	ts := t.owner
	ts.mu.Lock()
	defer ts.mu.Unlock()
	switch {
	case t.first.subscriber == s:
		t.first = subscription{}
	case t.others.Get(s) != 0:
		t.others.Delete(s)
	default: // The topic may have ended already, and another may have its query.
		return false
	}
	if t.first.subscriber != nil || t.others.Len() > 0 {
		return false
	}
	ts.byQuery.Delete(t.namespace, t.query)
	if t.list != nil {
		for _, b := range t.list.buckets {
			ts.byLabel.Delete(b, t)
		}
	}
	return true
}

// has reports whether any key subscribes to an object.
func (ts *topics) has(key types.NamespacedName) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.byQuery.Group(key.Namespace).Get(objectName(key.Name)) != nil
}

func (t *topic) subscriptions() (all []subscription) {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	if t.first.subscriber != nil {
		all = append(all, t.first)
	}
	for s, serial := range t.others.All() {
		all = append(all, subscription{subscriber: s, serial: serial})
	}
	return all
}

// mark notes a change to one query's result.
func (ts *topics) mark(w *wakeups, namespace string, query any, c run.Change) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.byQuery.Group(namespace).Get(query); t != nil {
		w.add(t, c)
	}
}

// markChange notes a step for the object's own topic, and for the lists that it was or
// is in.
func (ts *topics) markChange(w *wakeups, s step) {
	key, c := s.cause.Key, s.change()
	ts.mark(w, key.Namespace, objectName(key.Name), c)

	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, e := range [...]*store.Entry{s.was, s.is} {
		if e == nil || ts.byLabel.Len() == 0 {
			continue
		}
		set := e.Body.Labels()
		search := func(b labelBucket) bool {
			for t := range ts.byLabel.Group(b).All() {
				if t.list.selector.Matches(set) {
					w.add(t, c)
				}
			}
			return true
		}
		search(labelBucket{})
		search(labelBucket{namespace: key.Namespace})
		bucketsOf(e)(search)
	}
}

// markNamespace notes that a namespace, or for "" the set of them all, has become known
// or unknown.
func (ts *topics) markNamespace(w *wakeups, namespace string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.byQuery.Group(namespace).All() {
		w.add(t, run.Change{})
	}
}

// markAll notes a change that any query may show.
func (ts *topics) markAll(w *wakeups) {
	if w.all[ts] {
		return
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, group := range ts.byQuery.All() {
		for _, t := range group.All() {
			w.add(t, run.Change{})
		}
	}
	if w.all == nil {
		w.all = map[*topics]bool{}
	}
	w.all[ts] = true
}

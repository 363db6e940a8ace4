package informer

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/internal/run"
)

// A listQuery is the arguments of FetchList.
type listQuery struct {
	shelf    shelf
	text     string
	selector labels.Selector
}

// A shelf holds the queries on one namespace, or on all, that demand one label's
// value, or none. A change is tested only against the shelves of its own labels.
type shelf struct{ namespace, label, value string }

// newListQuery reports false for a selector that matches nothing.
func newListQuery(namespace string, s labels.Selector) (listQuery, bool) {
	if s == nil {
		s = labels.Everything()
	}
	q := listQuery{shelf{namespace: namespace}, s.String(), s.DeepCopySelector()}
	requirements, selectable := s.Requirements()
	for _, r := range requirements {
		if value, exact := s.RequiresExactMatch(r.Key()); exact {
			q.shelf.label, q.shelf.value = r.Key(), value
			break
		}
	}
	return q, selectable
}

// listTopics finds the subscribers to lists. The zero value is ready.
type listTopics struct {
	mu      sync.Mutex
	shelves leanMap[shelf, map[string]*listTopic]
}

type listTopic struct {
	owner *listTopics
	listQuery
	subscribers leanMap[run.Subscriber, struct{}]
}

func (ts *listTopics) subscribe(q listQuery, s run.Subscriber) *listTopic {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.shelves.m[q.shelf] == nil {
		ts.shelves.set(q.shelf, map[string]*listTopic{})
	}
	shelf := ts.shelves.m[q.shelf]
	if shelf[q.text] == nil {
		shelf[q.text] = &listTopic{owner: ts, listQuery: q}
	}
	shelf[q.text].subscribers.set(s, struct{}{})
	return shelf[q.text]
}

func (t *listTopic) Unsubscribe(s run.Subscriber) {
	t.owner.mu.Lock()
	defer t.owner.mu.Unlock()
	shelf := t.owner.shelves.m[t.shelf]
	if t.subscribers.delete(s); len(t.subscribers.m) == 0 && shelf[t.text] == t {
		if delete(shelf, t.text); len(shelf) == 0 {
			t.owner.shelves.delete(t.shelf)
		}
	}
}

func (t *listTopic) appendTo(found []run.Subscriber) []run.Subscriber {
	for s := range t.subscribers.m {
		found = append(found, s)
	}
	return found
}

// matching appends the subscribers to the lists that an object is in.
func (ts *listTopics) matching(found []run.Subscriber, namespace string, labelsOf func() labels.Labels) []run.Subscriber {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(ts.shelves.m) == 0 {
		return found
	}
	set := labelsOf()
	search := func(label, value string) bool {
		for _, namespace := range [...]string{"", namespace} {
			for _, t := range ts.shelves.m[shelf{namespace, label, value}] {
				if t.selector.Matches(set) {
					found = t.appendTo(found)
				}
			}
		}
		return true
	}
	search("", "")
	switch set := set.(type) {
	case labels.Set:
		maps.All(set)(search)
	case labelSet:
		set.all(search)
	}
	return found
}

// where appends the subscribers to every list of the chosen namespaces.
func (ts *listTopics) where(found []run.Subscriber, chosen func(namespace string) bool) []run.Subscriber {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for shelf, topics := range ts.shelves.m {
		if chosen(shelf.namespace) {
			for _, t := range topics {
				found = t.appendTo(found)
			}
		}
	}
	return found
}

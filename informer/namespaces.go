package informer

import (
	"cmp"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Namespaces is a set of namespaces for Filter.Namespaces, which may change while
// running. When a namespace joins, handlers get an add for each of its objects.
// When it leaves they get deletes, with the reason LeftFilter. One set may serve
// many informers. An empty set matches nothing.
type Namespaces struct {
	informer *Informer[*metav1.PartialObjectMetadata] // nil for NewNamespaces

	mu        sync.Mutex
	current   selection
	followers []*func(selection)
}

// A selection is an immutable state of a Namespaces.
type selection struct {
	names sets.Set[string]
	err   error // why they are unknown
}

// NewNamespaces returns a set of the given names. An informer that uses it opens
// a watch for each, so it needs rights in those namespaces only. One that cannot
// be watched is ErrUnavailable, and makes lists of all of them ErrIncomplete.
func NewNamespaces(names ...string) *Namespaces {
	return &Namespaces{current: selection{names: sets.New(names...)}}
}

// SelectNamespaces returns the set of namespaces whose labels match s, or of all
// if s is nil. It needs the right to list and watch namespaces.
//
// An informer that uses it opens one watch on the whole cluster and caches all of
// that, so a namespace joins at once. The set is a cache too, with its own lag, and
// with a watch that lasts as long as the Client.
func SelectNamespaces(c *Client, s labels.Selector) *Namespaces {
	type metadata = metav1.PartialObjectMetadata
	// A Transform also keeps this cache from being shared, and so keeps its
	// source.mu, under which followers are told, apart from theirs.
	f := Filter[*metadata]{Transform: func(*metadata) *metadata { return new(metadata) }}
	if s != nil {
		f.LabelSelector = s.String()
		if _, selectable := s.Requirements(); !selectable {
			f.ObjectFilter = func(*metadata) bool { return false } // its text would select everything
		}
	}
	i := NewMetadata(c, schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, f, func(o *options) { o.private = true })
	n := &Namespaces{informer: i, current: selection{err: errNotSynced}}

	i.source.mu.Lock()
	defer i.source.mu.Unlock()
	i.onChange = func() {
		now := selection{make(sets.Set[string], i.objects.size), i.health.gap("")}
		for e := range i.objects.in("") {
			now.names.Insert(e.key.Name)
		}
		n.change(now)
	}
	i.onChange()
	return n
}

// Set replaces the names. When it returns, reads no longer show the namespaces
// that left, and those that joined are ErrUnavailable until they have synced. It
// panics on a set from SelectNamespaces.
func (n *Namespaces) Set(names ...string) {
	if n.selects() {
		panic("informer: Set is for NewNamespaces; a set from SelectNamespaces follows its selector")
	}
	n.change(selection{names: sets.New(names...)})
}

func (n *Namespaces) selects() bool { return n.informer != nil }

func (n *Namespaces) change(now selection) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if cmp.Or(now.err, n.current.err) == nil && now.names.Equal(n.current.names) {
		return
	}
	n.current = now
	for _, tell := range n.followers {
		(*tell)(now)
	}
}

// follow calls tell with the set as it is, and after each change until stop.
func (n *Namespaces) follow(tell func(selection)) (stop func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.followers = append(n.followers, &tell)
	tell(n.current)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.followers = without(n.followers, &tell)
	}
}

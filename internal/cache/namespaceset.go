package cache

import (
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// A NamespaceSet is a set of names that may change. Each Source that follows it has a
// Partition for each. The zero value is empty.
type NamespaceSet struct {
	mu        sync.Mutex
	names     atomic.Pointer[sets.Set[string]] // is replaced under mu, and read with no lock
	followers orderedSet[Source]
}

// Set replaces the names, and returns once every follower has.
func (n *NamespaceSet) Set(names ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	before, now := n.current(), sets.New(names...)
	joined, left := sets.List(now.Difference(before)), sets.List(before.Difference(now))
	n.names.Store(&now)
	for s := range n.followers.all {
		s.change(func() { s.repartitionLocked(joined, left) })
	}
}

// Has reports whether the set has the name.
func (n *NamespaceSet) Has(name string) bool { return n.current().Has(name) }

func (n *NamespaceSet) current() sets.Set[string] { return ptr.Deref(n.names.Load(), nil) }

func (n *NamespaceSet) follow(s *Source) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.followers.add(s)
	s.change(func() { s.repartitionLocked(sets.List(n.current()), nil) })
}

func (n *NamespaceSet) unfollow(s *Source) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.followers.remove(s)
}

package cache

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A NamespaceSet is a set of names that may change. Each Source that follows it has a
// Partition for each. The zero value is empty.
type NamespaceSet struct {
	mu        sync.Mutex
	names     sets.Set[string]
	followers []*Source
}

// Set replaces the names, and returns once every follower has.
func (n *NamespaceSet) Set(names ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := sets.New(names...)
	joined, left := sets.List(now.Difference(n.names)), sets.List(n.names.Difference(now))
	n.names = now
	for _, s := range n.followers {
		s.setNamespaces(joined, left)
	}
}

// Has reports whether the set has the name.
func (n *NamespaceSet) Has(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.names.Has(name)
}

func (n *NamespaceSet) follow(s *Source) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.followers = append(n.followers, s)
	s.setNamespaces(sets.List(n.names), nil)
}

func (n *NamespaceSet) unfollow(s *Source) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.followers = without(n.followers, s)
}

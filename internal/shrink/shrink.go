// Package shrink has maps that give memory back as they empty, which Go's own do
// not. Their zero values are empty and ready, and they are not safe for concurrent
// use.
package shrink

import (
	"iter"
	"maps"
)

// A map is copied once it is down to 1/sparse of its peak, unless that was small.
const sparse, small = 4, 32

// A Map is a map that shrinks. A nil *Map can be read, and is empty.
type Map[K comparable, V any] struct {
	items map[K]V
	peak  int
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return len(m.read()) }

// Get returns k's value, or the zero value.
func (m *Map[K, V]) Get(k K) V { return m.read()[k] }

// Lookup returns k's value, and whether it has one.
func (m *Map[K, V]) Lookup(k K) (V, bool) {
	v, ok := m.read()[k]
	return v, ok
}

// All yields the keys and values in no fixed order. The loop may set or delete the
// key that it was just given.
func (m *Map[K, V]) All() iter.Seq2[K, V] { return maps.All(m.read()) }

func (m *Map[K, V]) read() map[K]V {
	if m == nil {
		return nil
	}
	return m.items
}

// Set stores v under k.
func (m *Map[K, V]) Set(k K, v V) {
	if m.items == nil {
		m.items = map[K]V{}
	}
	m.items[k] = v
	m.peak = max(m.peak, len(m.items))
}

// Delete removes k, if it is there.
func (m *Map[K, V]) Delete(k K) {
	delete(m.items, k)
	switch n := len(m.items); {
	case n == 0:
		m.Clear()
	case n < m.peak/sparse && m.peak > small:
		smaller := make(map[K]V, n)
		maps.Copy(smaller, m.items)
		m.items, m.peak = smaller, n
	}
}

// Clear removes every key.
func (m *Map[K, V]) Clear() { *m = Map[K, V]{} }

// Groups is a Map of Maps, which keeps no empty group.
type Groups[G, K comparable, V any] struct {
	groups Map[G, *Map[K, V]]
	size   int
}

// Len returns the number of keys in all groups together.
func (gs *Groups[G, K, V]) Len() int { return gs.size }

// Group returns one group for reading. It is nil if the group is empty.
func (gs *Groups[G, K, V]) Group(g G) *Map[K, V] { return gs.groups.Get(g) }

// All yields the groups in no fixed order.
func (gs *Groups[G, K, V]) All() iter.Seq2[G, *Map[K, V]] { return gs.groups.All() }

// Set stores v under k in the group g.
func (gs *Groups[G, K, V]) Set(g G, k K, v V) {
	group := gs.groups.Get(g)
	if group == nil {
		group = new(Map[K, V])
		gs.groups.Set(g, group)
	}
	gs.size -= group.Len()
	group.Set(k, v)
	gs.size += group.Len()
}

// Delete removes k from the group g, if it is there.
func (gs *Groups[G, K, V]) Delete(g G, k K) {
	group := gs.groups.Get(g)
	if _, ok := group.Lookup(k); !ok {
		return
	}
	gs.size--
	group.Delete(k)
	if group.Len() == 0 {
		gs.groups.Delete(g)
	}
}

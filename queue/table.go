package queue

import (
	"hash/maphash"
	"slices"
)

// An id names a node of a table. Zero is no node.
type id uint32

// A node is one key of a table with its value.
type node[K comparable, V any] struct {
	key        K
	prev, next id // its neighbours in a list, or itself; in a free node, zero and the next free one
	value      V
}

// A table is a map whose entries have small ids and can be linked into lists.
//
// A Go map of pointers would be simpler, but it allocates for each key, hashes
// under the queue's lock, and never gives memory back.
type table[K comparable, V any] struct {
	index index
	pages [][]node[K, V]
	len   int
	last  id // the highest id handed out
	free  id // the first free node below last

	// dead lists the slots of removed nodes that are still in a large index. Deleting a slot
	// costs a cache miss, so they are deleted in batches, in which the misses overlap.
	dead []slot

	// moved is told of each node that remove gives a new id, after the node's
	// neighbours have been told. It must repair every other copy of the id.
	moved func(from, to id)
}

const (
	// pageSize leaves room for the allocator's header in a power of two.
	pageSize = 127
	// A table shrinks when it has held smallTable nodes and only one in
	// sparseTable is left.
	smallTable, sparseTable = 512, 8
	maxDead                 = 64
)

func newTable[K comparable, V any](moved func(from, to id)) table[K, V] {
	return table[K, V]{index: make(index, minSlots), moved: moved}
}

var seed = maphash.MakeSeed()

// hashOf is not part of find and obtain, so that it can be called before taking a lock.
func hashOf[K comparable](key K) uint32 { return uint32(maphash.Comparable(seed, key)) }

// at returns node i. The pointer, like the id, is good until the next remove.
func (t *table[K, V]) at(i id) *node[K, V] {
	return &t.pages[i/pageSize][i%pageSize]
}

// used reports whether i, at most t.last, names a key.
func (t *table[K, V]) used(i id) bool { return t.at(i).prev != 0 }

// find returns key's id, or zero.
func (t *table[K, V]) find(key K, hash uint32) id {
	for p := t.index.home(hash); ; p = t.index.after(p) {
		if s := t.index[p]; s.id == 0 || s.hash == hash && t.at(s.id).key == key && t.used(s.id) {
			return s.id
		}
	}
}

// obtain returns key's id, adding key with a zero value if it is missing.
func (t *table[K, V]) obtain(key K, hash uint32) id {
	if i := t.find(key, hash); i != 0 {
		return i
	}
	i := t.free
	if i != 0 {
		t.free = t.at(i).next
	} else {
		t.last++
		i = t.last
		if int(i/pageSize) == len(t.pages) {
			t.pages = append(t.pages, make([]node[K, V], pageSize))
		}
	}
	n := t.at(i)
	n.key, n.prev, n.next = key, i, i
	if t.len++; t.index.crowded(t.len + len(t.dead)) {
		t.deleteDeadSlots()
		t.index = t.index.resized(t.len)
	}
	t.index.insert(slot{hash, i})
	return i
}

// remove deletes node i, which is in no list. It may move any other node.
func (t *table[K, V]) remove(i id) {
	n := t.at(i)
	if s := (slot{hashOf(n.key), i}); t.last < smallTable {
		t.index.delete(s)
	} else if t.dead = append(t.dead, s); len(t.dead) == maxDead {
		t.deleteDeadSlots()
	}
	*n = node[K, V]{next: t.free}
	t.free = i
	if t.len--; t.last >= smallTable && t.len < int(t.last)/sparseTable {
		t.shrink()
	}
}

func (t *table[K, V]) deleteDeadSlots() {
	t.index.deleteAll(t.dead)
	t.dead = t.dead[:0]
}

// shrink packs the nodes into the lowest ids and releases the rest. Nodes only
// ever move down, so a scan from the top misses none.
func (t *table[K, V]) shrink() {
	t.deleteDeadSlots()
	t.index = t.index.resized(t.len)
	t.last, t.free = id(t.len), 0
	hole := id(1)
	for p, s := range t.index {
		if s.id > t.last {
			for t.used(hole) {
				hole++
			}
			t.index[p].id = hole
			t.move(s.id, hole)
		}
	}
	t.pages = slices.Clone(t.pages[:t.last/pageSize+1])
}

func (t *table[K, V]) move(from, to id) {
	n := t.at(from)
	prev, next := t.at(n.prev), t.at(n.next)
	prev.next, next.prev = to, to
	*t.at(to), *n = *n, node[K, V]{}
	t.moved(from, to)
}

package queue

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTableIsAnOrderedMapThroughGrowthAndShrinking(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var order list
	tab := newTable[int, int](order.moved)
	var want []int
	present := map[int]bool{}

	for _, size := range []int{3000, 10, 1000, 0, 5000, 1, 600, 0} {
		for len(want) != size {
			// Three steps in four go toward the size.
			if grow := len(want) < size != (rng.IntN(4) == 0); grow || len(want) == 0 {
				key := rng.IntN(10_000)
				i := tab.obtain(key, hashOf(key))
				if isNew := tab.at(i).value == 0; isNew == present[key] {
					t.Fatalf("obtain(%d) made a node: %v", key, isNew)
				}
				if !present[key] {
					tab.at(i).value, present[key], want = 1, true, append(want, key)
					tab.link(&order, i)
				}
				continue
			}
			n := rng.IntN(len(want))
			i := tab.find(want[n], hashOf(want[n]))
			tab.unlink(&order, i)
			tab.remove(i)
			delete(present, want[n])
			want = slices.Delete(want, n, n+1)
		}

		var got []int
		for i := range tab.members(order) {
			got = append(got, tab.at(i).key)
		}
		if !slices.Equal(got, want) || tab.len != size {
			t.Fatalf("at size %d the table has %d keys: %v, want %v", size, tab.len, got, want)
		}
		if room := len(tab.pages) * pageSize; room > max(size*sparseTable, smallTable)+2*pageSize {
			t.Fatalf("at size %d the table has room for %d", size, room)
		}
	}
}

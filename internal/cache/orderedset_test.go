package cache

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAnOrderedSetKeepsItsOrderAndGivesRoomBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var set orderedSet[int]
	var want []*int
	for step := range 2000 {
		if isGrowing := step < 1000; len(want) == 0 || (random.IntN(4) > 0) == isGrowing {
			want = append(want, new(step))
			set.add(want[len(want)-1])
		} else {
			i := random.IntN(len(want))
			set.remove(want[i])
			set.remove(want[i])
			want = slices.Delete(want, i, i+1)
		}
		if !slices.Equal(slices.Collect(set.all), want) || len(set.items) > 2*len(want) {
			t.Fatalf("after step %d the set has %d places for %d items, or the wrong items", step, len(set.items), len(want))
		}
	}
}

package shrink

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestGroupsAgreeWithAPlainMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got Groups[int, int, int]
	want := map[[2]int]int{}
	for step := range 20_000 {
		g, k := random.IntN(3), random.IntN(200)
		if filling := step/5000%2 == 0; filling {
			got.Set(g, k, step)
			want[[2]int{g, k}] = step
		} else {
			got.Delete(g, k)
			delete(want, [2]int{g, k})
		}
		if got.Len() != len(want) || got.Group(g).Get(k) != want[[2]int{g, k}] {
			t.Fatalf("step %d: %d keys and the value %d, want %d and %d", step, got.Len(), got.Group(g).Get(k), len(want), want[[2]int{g, k}])
		}
	}
	if groups := len(maps.Collect(got.All())); groups > got.Len() {
		t.Errorf("%d groups are kept for %d keys", groups, got.Len())
	}
}

func TestAMapShrinksWhileALoopDeletesFromIt(t *testing.T) {
	var m Map[int, bool]
	for n := range 1000 {
		m.Set(n, true)
	}
	for n := range m.All() {
		if n >= 10 {
			m.Delete(n)
		}
	}
	if m.Len() != 10 || m.peak > 2*small {
		t.Errorf("%d keys are left, in room for %d", m.Len(), m.peak)
	}
}

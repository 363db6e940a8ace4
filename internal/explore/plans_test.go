package explore

import (
	"slices"
	"testing"
)

func TestTheSeedAloneChoosesThePairs(t *testing.T) {
	var plans []plan
	for step := range 100 {
		plans = append(plans, plan{{kind: down, at: point{step: step}}})
	}
	equal := func(a, b []plan) bool { return slices.EqualFunc(a, b, slices.Equal) }
	chosen := sample(plans, 1, 5)
	if len(chosen) != 5 || equal(chosen, sample(plans, 2, 5)) {
		t.Errorf("got %v, want five plans that another seed does not choose", chosen)
	}
	slices.Reverse(plans)
	if inParts := sample(append(sample(plans[:50], 1, 5), plans[50:]...), 1, 5); !equal(chosen, inParts) {
		t.Errorf("in another order, and in two parts, got %v, want %v", inParts, chosen)
	}
}

package explore

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
)

// A visit is a point that a run reached.
type visit struct {
	point
	changed map[string]bool // the plurals in which the write or the step changed something
}

// faultsAt returns the faults that can strike at some of a run's visits. Their order does not
// depend on that of the run's writes. Short faults come before long ones of the same kind, so
// the first plan that fails in some way is the simplest.
func faultsAt(visits []visit, out *outcome) (faults []fault) {
	lastStep := len(out.stepTimes)
	for _, v := range visits {
		ends := slices.Compact([]int{v.step, min(v.step+1, lastStep), lastStep})
		if v.write == "" {
			for _, end := range ends[:min(2, len(ends))] {
				faults = append(faults, fault{kind: down, at: v.point, through: end})
			}
		} else {
			for _, kind := range []faultKind{crashBefore, crashAfter, failWrite, loseReply} {
				faults = append(faults, fault{kind: kind, at: v.point})
			}
		}
		// A hold that began before a point with no event would be the same as a later one.
		for resource := range v.changed {
			if !out.watched[resource] {
				continue
			}
			for _, end := range ends {
				faults = append(faults, fault{holdThenRelease, v.point, end, resource}, fault{holdThenExpire, v.point, end, resource})
			}
		}
	}
	slices.SortFunc(faults, func(a, b fault) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.span(), b.span()), cmp.Compare(a.at.step, b.at.step),
			cmp.Compare(a.at.write, b.at.write), cmp.Compare(a.at.nth, b.at.nth), cmp.Compare(a.resource, b.resource))
	})
	return faults
}

// span is how many steps a fault lasts beyond its own.
func (f fault) span() int { return max(0, f.through-f.at.step) }

// pairsOf returns the plans of first and a later fault, given the run with first alone.
func pairsOf(first fault, out *outcome) (pairs []plan) {
	struck := slices.IndexFunc(out.visits, func(v visit) bool { return v.point == first.at })
	if struck < 0 {
		return nil
	}
	for _, second := range faultsAt(out.visits[struck:], out) {
		// The point where a hold begins can have a fault of another kind too.
		if second.at != first.at || first.holds() && !second.holds() {
			pairs = append(pairs, plan{first, second})
		}
	}
	return pairs
}

// sample returns at most n of the plans. Each is ranked by a hash of itself and the seed, so
// one plan more or fewer leaves the choice among the rest as it was.
func sample(plans []plan, seed, n int) []plan {
	ranked := make(map[string]plan, len(plans))
	for _, p := range plans {
		rank := sha256.Sum256(fmt.Append(nil, seed, p.id()))
		ranked[string(rank[:])] = p
	}
	var chosen []plan
	for _, rank := range slices.Sorted(maps.Keys(ranked))[:min(n, len(ranked))] {
		chosen = append(chosen, ranked[rank])
	}
	return chosen
}

package lease_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var (
	terms     = flag.Int("terms", 20, "how many terms the election's property test goes through")
	firstSeed = flag.Uint64("seed", 1, "the first seed of the election's property test")
)

// The manual states these.
const (
	promptReply  = 100 * time.Millisecond // A healthy replica's requests take this long at most,
	healthyAfter = 140 * time.Second      // and have done since it started, or for this long.
	perReplica   = 21 * time.Second       // Somebody then leads within this for each replica.
)

// A seed fixes the schedule of faults. The replicas' own jitter is not seeded, so a
// failure may take a few tries to come back.
func TestUnderRandomFaultsReplicasNeverWorkAtOnceAndAHealthyOneMeansALeader(t *testing.T) {
	var total tally
	for seed := *firstSeed; total.terms < *terms && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			elect(t, func(t *testing.T, e *election) {
				h := simulate(e, seed)
				if len(h.work) == 0 {
					t.Fatal("nobody ever led")
				}
				slices.SortFunc(h.work, func(a, b span) int { return a.from.Compare(b.from) })
				total.terms += len(h.work)
				total.deletions += len(h.deletions)
				total.checkOverlaps(t, h)
				total.checkGaps(t, h)
			})
		})
	}
	t.Logf("%d terms and %d deleted Leases; %d overlaps, each after a replica replaced a Lease that it had not seen",
		total.terms, total.deletions, total.excused)
	t.Logf("%d waits for a leader beside a healthy replica; the longest took %v, and the closest %.0f%% of its bound",
		total.waits, total.longestWait.Round(time.Millisecond), 100*total.closest)
	if total.waits == 0 {
		t.Error("the bound was never put to the test")
	}
}

type span struct{ from, to time.Time }

func (s span) contains(t time.Time) bool { return !t.Before(s.from) && !t.After(s.to) }
func (s span) overlaps(o span) bool      { return s.from.Before(o.to) && o.from.Before(s.to) }

// A history is what happened in one simulation.
type history struct {
	whole     span
	work      []span // Each is a term's runner, from its start to its return.
	lives     []span // Each is one replica's Run.
	healthy   []span // In each, one replica was healthy.
	deletions []time.Time
	// Each of these lasts from when a replica replaced a deleted Lease that it had not
	// seen, until that Lease would have expired.
	blind []span
}

type tally struct {
	terms, deletions, excused, waits int
	longestWait                      time.Duration
	closest                          float64
}

func (y *tally) checkOverlaps(t *testing.T, h history) {
	for i, later := range h.work {
		for _, earlier := range h.work[:i] {
			if !earlier.overlaps(later) {
				continue
			}
			if slices.ContainsFunc(h.blind, func(s span) bool { return s.contains(later.from) }) {
				y.excused++
				continue
			}
			t.Errorf("a term began at %v, and another went on for %v more",
				later.from.Sub(h.whole.from), earlier.to.Sub(later.from))
		}
	}
}

// checkGaps looks at each time in which nobody worked although a replica was healthy.
func (y *tally) checkGaps(t *testing.T, h history) {
	idleFrom := h.whole.from
	for _, w := range append(slices.Clone(h.work), span{from: h.whole.to, to: h.whole.to}) {
		gap := span{from: idleFrom, to: w.from}
		idleFrom = latest(idleFrom, w.to)
		for _, healthy := range h.healthy {
			wait := span{from: latest(gap.from, healthy.from), to: earliest(gap.to, healthy.to)}
			if wait.from.Before(wait.to) {
				y.checkWait(t, h, wait)
			}
		}
	}
}

func (y *tally) checkWait(t *testing.T, h history, wait span) {
	var bound time.Duration
	for _, life := range h.lives {
		if life.overlaps(wait) {
			bound += perReplica
		}
	}
	for _, deleted := range h.deletions {
		if wait.contains(deleted) {
			bound += perReplica
		}
	}
	took := wait.to.Sub(wait.from)
	y.waits++
	y.longestWait = max(y.longestWait, took)
	y.closest = max(y.closest, float64(took)/float64(bound))
	if took > bound {
		t.Errorf("from %v nobody led for %v beside a healthy replica, want at most %v", wait.from.Sub(h.whole.from), took, bound)
	}
}

func latest(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }
func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

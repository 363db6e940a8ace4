// Package meter carries the measurements of queues and clients to package monitor. Each queue and client
// keeps its own totals, and a queue does so under the lock that it already holds. Package monitor reads the
// totals when it is scraped, so no run or request calls into a metrics library.
package meter

import "time"

// An Outcome is how a run ended. If several of the constants below apply to a run, the last of them is its
// Outcome.
type Outcome uint8

// The outcomes, and their number.
const (
	Success     Outcome = iota
	Waiting             // succeeded, and waits for something else
	Error               // failed, and is retried
	Conflict            // failed with a 409 Conflict, and is retried
	Timeout             // failed after its deadline, and is retried
	Panic               // panicked or called runtime.Goexit, and is retried
	GaveUp              // failed its last attempt
	Permanent           // failed, and asked not to be retried
	Interrupted         // was cancelled because the queue stopped
	Outcomes
)

// String returns the outcome as a label value.
func (o Outcome) String() string {
	return [Outcomes]string{"success", "waiting", "error", "conflict", "timeout", "panic", "gave_up", "permanent", "interrupted"}[o]
}

// Totals only ever grow.
type Totals struct {
	Adds    uint64              // times that a key became ready; merged adds do not count
	Retries uint64              // failures that called for a retry
	Waits   Histogram           // from becoming ready to starting a run
	Runs    [Outcomes]Histogram // length of runs; together, the work duration
}

// A Reading is a queue's measurements at one instant.
type Reading struct {
	Totals
	Name       string
	Depth      int           // keys ready to run
	Unfinished time.Duration // the ages of the runs in progress, added up
	Longest    time.Duration // the age of the oldest of them
}

// Bounds are the inclusive upper bounds of a Histogram's buckets. They include
// the bounds of every histogram that package monitor serves.
var Bounds = [...]time.Duration{
	10 * time.Nanosecond, 100 * time.Nanosecond,
	time.Microsecond, 10 * time.Microsecond, 100 * time.Microsecond,
	time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2 * time.Second, 2500 * time.Millisecond, 4 * time.Second, 5 * time.Second, 8 * time.Second,
	10 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute,
	100 * time.Second, 1000 * time.Second,
}

// A Histogram counts durations. The zero value is empty.
type Histogram struct {
	Count   uint64
	Seconds float64 // the sum
	buckets [len(Bounds)]uint64
}

// Observe counts d, or zero if d is negative.
func (h *Histogram) Observe(d time.Duration) {
	h.Count++
	h.Seconds += max(d, 0).Seconds()
	for i := range Bounds {
		if d <= Bounds[i] {
			h.buckets[i]++
			return
		}
	}
}

// Merge counts all that other has counted.
func (h *Histogram) Merge(other *Histogram) {
	h.Count += other.Count
	h.Seconds += other.Seconds
	for i, n := range other.buckets {
		h.buckets[i] += n
	}
}

// AtMost returns how many durations were no longer than bound, one of Bounds.
func (h *Histogram) AtMost(bound time.Duration) uint64 {
	var total uint64
	for i, n := range h.buckets {
		if Bounds[i] <= bound {
			total += n
		}
	}
	return total
}

package queue

import (
	"time"

	"github.com/reconq/reconq/internal/meter"
)

type tap = meter.Tap[meter.Reading]

// measure returns what the queue has measured since the first call. Until then it
// measures nothing.
func (q *Queue[K]) measure() meter.Reading {
	q.lockCurrent()
	defer q.mu.Unlock()
	now := q.now()
	if q.totals == nil {
		q.totals, q.meteredSince = new(meter.Totals), now
	}
	reading := meter.Reading{Totals: *q.totals, Name: q.name, Depth: q.counts[ready]}
	for i := range q.inState(running) {
		age := now.sub(q.record(i).since)
		reading.Unfinished += age
		reading.Longest = max(reading.Longest, age)
	}
	return reading
}

// meterAdd counts a key that has just been placed, if the key is now ready.
func (q *Queue[K]) meterAdd(r *record) {
	if r.state != ready || q.totals == nil && q.trace == nil {
		return
	}
	r.since = q.now()
	if q.totals != nil {
		q.totals.Adds++
	}
}

func (q *Queue[K]) meterWait(r *record, now moment) {
	if q.totals != nil {
		q.totals.Waits.Observe(now.sub(max(r.since, q.meteredSince)))
	}
}

func (q *Queue[K]) meterRun(outcome meter.Outcome, d time.Duration) {
	if q.totals != nil {
		q.totals.Runs[outcome].Observe(d)
	}
}

func (q *Queue[K]) meterRetry() {
	if q.totals != nil {
		q.totals.Retries++
	}
}

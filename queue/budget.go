package queue

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

// A budget limits the rate of all retries together. A retry whose backoff is over
// is throttled until a token can be promised to it, and spends the token when it
// starts. Reserving one at the failure would be simpler, but builds a debt that
// outlives the outage, and that an Add or a Cancel does not repay.
type budget struct {
	tokens   *rate.Limiter
	promised int // ready keys marked byRetry
}

// wait returns how long it is until another token can be promised.
func (b *budget) wait(now time.Time) time.Duration {
	switch {
	case b.tokens.Limit() == rate.Inf:
		return 0
	case b.promised >= b.tokens.Burst():
		return math.MaxInt64
	}
	missing := float64(b.promised+1) - b.tokens.TokensAt(now)
	seconds := min(missing/float64(b.tokens.Limit()), time.Hour.Seconds())
	return time.Duration(math.Ceil(max(seconds, 0) * float64(time.Second)))
}

// admitRetries makes ready as many throttled keys as the budget allows.
func (q *Queue[K]) admitRetries(now moment) {
	for q.counts[throttled] > 0 {
		if wait := q.budget.wait(q.timeOf(now)); wait > 0 {
			q.setAlarm(now.add(wait))
			return
		}
		i, group := q.throttled.next()
		q.leave(i)
		q.place(i, ready, group)
		q.meterAdd(q.record(i))
	}
}

// releaseRetry ends the promise to a ready key, if it has one.
func (q *Queue[K]) releaseRetry(r *record) {
	if r.marks&byRetry == 0 {
		return
	}
	q.budget.promised--
	if q.counts[throttled] > 0 {
		q.setAlarm(0)
	}
}

func (q *Queue[K]) spendRetry() {
	q.budget.tokens.AllowN(q.timeOf(q.now()), 1)
}

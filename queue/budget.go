package queue

import (
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// A budget limits the rate of all retries together. A retry whose backoff is over
// is throttled until a token can be reserved for it, and spends the token when it
// starts. Taking the token at the failure would be simpler, but builds a debt that
// outlives the outage, and that an Add or a Cancel does not repay.
type budget struct {
	tokens   *rate.Limiter
	reserved int // one token for each ready key that is flagged byRetry
}

// wait returns how long it is until another token can be reserved.
func (b *budget) wait(now time.Time) time.Duration {
	switch {
	case b.tokens.Limit() == rate.Inf:
		return 0
	case b.reserved >= b.tokens.Burst():
		return math.MaxInt64
	}
	missing := float64(b.reserved+1) - b.tokens.TokensAt(now)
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
		q.makeReady(q.nextRetry())
	}
}

// manyThrottled is how many retries may wait for the budget before the order changes.
const manyThrottled = 100

// firstFailures are the newest keys that were throttled after only one failure, behind many others. They
// get every second token, so that a passing fault is not queued behind all that fails for ever.
type firstFailures[K comparable] struct {
	keys    []K // the newest last; some may no longer be throttled
	hasTurn bool
}

func (f *firstFailures[K]) push(key K) {
	if len(f.keys) == 2*manyThrottled {
		f.keys = slices.Delete(f.keys, 0, manyThrottled)
	}
	f.keys = append(f.keys, key)
}

// throttle makes an unplaced key, whose backoff is over, wait for the budget.
func (q *Queue[K]) throttle(d *detail) {
	if d.failures == 1 && q.counts[throttled] >= manyThrottled {
		q.firstFailures.push(q.records.at(d.id).key)
	}
	q.place(d.id, throttled, d.group)
}

// nextRetry returns the throttled key whose turn it is, and its group.
func (q *Queue[K]) nextRetry() (id, string) {
	f := &q.firstFailures
	f.hasTurn = !f.hasTurn
	for f.hasTurn && len(f.keys) > 0 {
		last := len(f.keys) - 1
		i := q.records.find(f.keys[last], hashOf(f.keys[last]))
		f.keys = slices.Delete(f.keys, last, last+1)
		if i != 0 && q.record(i).state == throttled {
			return i, q.record(i).detail.group
		}
	}
	return q.byTurn[throttled].next()
}

// releaseRetry frees the token that is reserved for a ready key, if there is one.
func (q *Queue[K]) releaseRetry(r *record) {
	if r.flags&byRetry == 0 {
		return
	}
	q.budget.reserved--
	if q.counts[throttled] > 0 {
		q.setAlarm(0)
	}
}

func (q *Queue[K]) spendRetry() {
	q.budget.tokens.AllowN(q.timeOf(q.now()), 1)
}

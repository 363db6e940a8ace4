package queue

import (
	"math"
	"math/rand/v2"
	"time"
)

// maxFailuresByAdds is how far a key's count of failures rises in runs that an Add
// brought forward. Without this limit, a key that is added often would reach the longest
// delay during a short outage, and would then have to wait for all of that delay.
const maxFailuresByAdds = 12

// nextFailures returns the key's count of failures if its current run fails.
func (r *record) nextFailures() int32 {
	switch d := r.detail; {
	case d == nil:
		return 1
	case d.failures >= maxFailuresByAdds && r.flags&byRetry == 0:
		return d.failures
	default:
		return increment(d.failures)
	}
}

// increment stops at the largest int32.
func increment(n int32) int32 { return min(n, math.MaxInt32-1) + 1 }

// backoff returns the delay after a key has failed so many times in a row. It may
// call the user's rate limiter, so the lock is not held.
func (q *Queue[K]) backoff(key K, failures int32) time.Duration {
	if q.typed.limiter != nil {
		return max(q.typed.limiter.When(key), 0)
	}
	delay := doubled(q.backoffFirst, int(failures-1), q.backoffLimit)
	jitter := rand.N(delay/10 + 1)
	return delay + min(jitter, math.MaxInt64-delay)
}

// doubled returns d after so many doublings, but no more than limit.
func doubled(d time.Duration, times int, limit time.Duration) time.Duration {
	if d > limit>>times {
		return limit
	}
	return d << times
}

// forgetBackoff tells the user's rate limiter that key starts afresh. The lock is
// not held.
func (q *Queue[K]) forgetBackoff(key K) {
	if q.typed.limiter != nil {
		q.typed.limiter.Forget(key)
	}
}

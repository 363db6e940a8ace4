package queue

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
)

// An Option configures a queue in [New]. Of two that set the same thing, the later
// wins.
type Option func(*settings) error

// WithWorkers lets n keys run at once. The default is 1, and the most is 100,000.
func WithWorkers(n int) Option {
	return func(s *settings) error {
		s.workerCount = n
		return require(n >= 1 && n <= maxWorkers, "WithWorkers(%d): want from 1 to %d", n, maxWorkers)
	}
}

// WithMaxAttempts gives up on a key after n failed calls in a row, until it is next
// added. The default is to retry for ever.
//
// Attempts pass quickly: with the default backoff, 5 span only 75ms and 10 span
// under 3s, so a short outage uses them up. 20 span about 20 minutes.
func WithMaxAttempts(n int) Option {
	return func(s *settings) error {
		s.maxAttempts = n
		return require(n >= 1, "WithMaxAttempts(%d): want at least 1; leave the option out to retry for ever", n)
	}
}

// WithBackoff sets the delay before a key's first retry, which doubles with each
// failure up to limit. Up to 10% is added as jitter. The default is 5ms to 5 minutes.
// A success or a give-up resets the delay; an Add does not. After 12 failures, which
// by default make it 10 seconds, only a failed retry doubles it, and not a run that an
// Add brought forward.
func WithBackoff(first, limit time.Duration) Option {
	return func(s *settings) error {
		s.backoffFirst, s.backoffLimit = first, limit
		return require(first > 0 && limit >= first, "WithBackoff(%v, %v): want 0 < first <= limit", first, limit)
	}
}

// WithRateLimiter takes the delay before each retry from l, instead of from the
// backoff. The queue still counts attempts itself, and still applies its retry rate.
// It calls Forget after a success, a give-up or a Cancel.
//
// A token bucket in l, as in workqueue's default limiter, builds debt: each failure
// reserves a later slot, so after a mass failure every retry waits for minutes.
// [WithRetryRate] does not.
func WithRateLimiter[K comparable](l workqueue.TypedRateLimiter[K]) Option {
	return func(s *settings) error {
		s.anyLimiter = l
		return require(l != nil, "WithRateLimiter: the limiter is nil")
	}
}

// WithRetryRate limits the retries of all keys together to r a second, after a
// burst. The default is 100 a second with a burst of 1,000; [rate.Inf] lifts the
// limit. A retry spends the budget only when it starts, so an outage leaves no debt. Add
// never waits for the retry budget. A timer waits for it only if its key is already waiting to retry.
//
// Once 100 retries wait for the budget, every second turn goes to the newest key that has
// failed only once, so that a passing fault is not queued behind keys that fail for ever.
func WithRetryRate(r rate.Limit, burst int) Option {
	return func(s *settings) error {
		s.retryRate, s.retryBurst = min(r, rate.Inf), burst
		return require(r > 0 && burst >= 1 || r >= rate.Inf && burst >= 0,
			"WithRetryRate(%v, %d): want a positive rate and burst", r, burst)
	}
}

// WithGiveUp calls f once, with the last error, when a key has used up its attempts
// or failed with [Permanent]. The key counts as running until f returns, and f's
// context is like a run's, with a timeout of its own. It may revive the key with
// [Queue.AddAfter]. What it writes does not.
func WithGiveUp[K comparable](f func(context.Context, K, error)) Option {
	return func(s *settings) error {
		s.anyGiveUp = f
		return require(f != nil, "WithGiveUp: the function is nil")
	}
}

// WithTimeout cancels each run's context after d. The default, zero, is no timeout.
// The run's own result still decides what follows. One that ignores its context is
// logged 5 seconds later, and holds its key and its worker until it returns.
func WithTimeout(d time.Duration) Option {
	return func(s *settings) error {
		s.timeout = d
		return require(d >= 0, "WithTimeout(%v): the timeout is negative", d)
	}
}

// WithGracePeriod sets how long runs in progress keep a live context once Run's has
// ended. The default is 20 seconds. The rest of a stop can take 17 seconds more, so keep
// the Pod's own grace period above the sum.
func WithGracePeriod(d time.Duration) Option {
	return func(s *settings) error {
		s.gracePeriod = d
		return require(d >= 0, "WithGracePeriod(%v): the period is negative", d)
	}
}

// WithFairness sorts keys into groups that take turns, so that a flood in one group
// does not delay the others. A group that is alone may use every worker. The default
// is the namespace if the key is a NamespacedName, and otherwise one group; return a
// constant for plain first in, first out.
//
// The function is called on every add, from any goroutine, so it should be quick.
func WithFairness[K comparable](group func(K) string) Option {
	return func(s *settings) error {
		s.anyGroup = group
		return require(group != nil, "WithFairness: the function is nil")
	}
}

// WithDebounce holds an added key until it has not been added for quiet, but no
// longer than limit after the first of those adds. It delays every add, of any
// priority, but no retry or timer. The default is no debounce.
func WithDebounce(quiet, limit time.Duration) Option {
	return func(s *settings) error {
		s.debounceQuiet, s.debounceLimit = quiet, limit
		return require(quiet >= 0 && limit >= quiet, "WithDebounce(%v, %v): want 0 <= quiet <= limit", quiet, limit)
	}
}

// WithMinInterval keeps d between the end of one run of a key and the start of its
// next, whatever the cause. Adds in between are delayed, not dropped. The default is zero.
func WithMinInterval(d time.Duration) Option {
	return func(s *settings) error {
		s.minInterval = d
		return require(d >= 0, "WithMinInterval(%v): the interval is negative", d)
	}
}

// WithLoopDelay sets the longest delay for a run that is part of a loop. The default is 1 second,
// and zero lets loops run freely.
//
// A run is one lap further than the run that caused it, in any queue of this process: by a write
// through package informer, by a [RequeueAfter] that was not positive, or by a [Task] that took less
// than limit. An Add, an outside change or a timer starts again at lap zero. The exception is an
// outside change to an object within 10 seconds of the key's write to it, if the key then writes
// that object once more. A retry keeps the lap of the run that failed.
//
// After 10 laps, each run waits 5ms, doubling up to limit, and has Low priority. Such runs share a
// budget of 100 a second, and of half the workers' time. They are never dropped. The key is logged
// and has a [Loop] in a Snapshot, unless its laps come from outside changes and it does not have to
// write back a value that it wrote before.
//
// Whatever the limit, a write does not wake its own key if it only replaces RFC 3339 times, at paths
// where the key's last run that wrote the object set times. What a write changed is known if
// an informer holds the object whole, or if the write was given the object as it was read.
//
// Naming a rival field manager needs the right to get the object.
func WithLoopDelay(limit time.Duration) Option {
	return func(s *settings) error {
		s.loopDelay = limit
		return require(limit >= 0, "WithLoopDelay(%v): the limit is negative", limit)
	}
}

// WithTaskLimit lets at most n of the queue's tasks run at once. The others start in the order in
// which they were asked for, and a task that runs for ever keeps its place. The default is no limit.
func WithTaskLimit(n int) Option {
	return func(s *settings) error {
		s.taskLimit = n
		return require(n >= 1, "WithTaskLimit(%d): want at least 1; leave the option out for no limit", n)
	}
}

// WithoutPanicRecovery lets a panic in the reconciler, a task or the give-up hook crash the
// program. By default it is logged with its stack, and is a failed attempt.
func WithoutPanicRecovery() Option {
	return func(s *settings) error {
		s.recoverPanics = false
		return nil
	}
}

func require(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

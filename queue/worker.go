package queue

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/probe"
)

// A worker runs one key after another. It calls the reconciler and the give-up hook
// with no lock held.
type worker[K comparable] struct {
	q      *Queue[K]
	term   *term
	number id

	// The queue's lock guards these. Only the worker sets attempt, so the worker may read
	// attempt without the lock.
	attempt   *attempt[K] // nil between runs
	record    id
	wake      wake          // what caused the run
	reportAge time.Duration // the age at which the run is next logged as slow
	duringRun duringRun

	fetched atomic.Bool // The run has fetched something.

	newLoop       *Loop    // a loop that the worker is to log before the run
	span          *span[K] // nil unless the run is traced
	group         string
	failures      int32 // of the key, in a row, if this run fails
	afterDeletion bool  // It is the key's first run since its own object was deleted.
	result        result
	spare         []attempt[K]
}

// A result is how a run ended.
type result struct {
	verdict
	outcome meter.Outcome
	err     error
	text    string // of err, for a Snapshot
}

// work runs keys until the term ends. A reconciler that calls runtime.Goexit takes
// the goroutine with it, so work then carries on in a new one.
func (w *worker[K]) work() {
	retired := false
	defer func() {
		if !retired {
			go w.work()
		}
	}()
	if w.attempt != nil {
		w.decide()
	}
	for w.q.dispatch(w) {
		w.reconcile()
		w.decide()
	}
	retired = true
}

// reconcile calls the reconciler, and sets the result however that ends.
func (w *worker[K]) reconcile() {
	w.result = result{verdict: verdict{delay: noDelay}}
	res := &w.result
	if w.newLoop != nil {
		w.q.logs.loop(w.attempt, w.newLoop)
		w.newLoop = nil
	}
	w.call(func(ctx context.Context) {
		if w.span != nil {
			ctx = w.startSpan(ctx)
		}
		if res.err = w.q.typed.reconcile(ctx, w.attempt.key); res.err == nil {
			return
		}
		switch res.add(res.err); {
		case res.failures == 0 && res.waitReason != "":
			res.outcome, res.text = meter.Waiting, shortText(res.err)
		case res.failures == 0:
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			res.outcome = meter.Timeout
		case res.conflicts == res.failures:
			res.outcome = meter.Conflict
		default:
			res.outcome = meter.Error
		}
	}, func(fault error) {
		*res = result{verdict: verdict{failures: 1, backoff: true, delay: noDelay}, outcome: meter.Panic, err: fault}
	})
}

// decide works out what follows from the result.
func (w *worker[K]) decide() {
	if w.span != nil {
		w.endSpan()
	}
	q, res, key := w.q, &w.result, w.attempt.key
	switch {
	case w.term.runs.Err() != nil:
		// Even a nil may only mean that the reconciler saw the cancellation.
		res.outcome = meter.Interrupted
	case res.failures == 0:
		if q.typed.limiter != nil && !w.awaitsFailedTask() {
			q.forgetBackoff(key)
		}
	case w.term.aborted(): // A write may have been refused for that reason.
		res.outcome = meter.Interrupted
	case w.cancelled():
	case res.permanent == res.failures:
		w.giveUp(meter.Permanent)
	case q.maxAttempts > 0 && int(w.attempt.count()) >= q.maxAttempts && res.uncounted < res.failures:
		res.delay, res.again = noDelay, false
		w.giveUp(meter.GaveUp)
	default:
		if w.failures = max(w.failures, w.attempt.taskFailures.Load()); res.backoff {
			res.delay = min(res.delay, q.backoff(key, w.failures))
		}
		res.text = shortText(res.err)
		q.logs.retry(w.attempt, res, w.failures)
	}
	if w.fetched.Load() { // This comes last, because the give-up hook may fetch too.
		w.fetched.Store(false)
		w.releaseOwnObject()
	}
}

// awaitsFailedTask reports whether the run waits while one of its key's tasks has a count of
// failures, which the user's rate limiter must then keep as well.
func (w *worker[K]) awaitsFailedTask() bool {
	if w.result.outcome != meter.Waiting {
		return false
	}
	w.q.mu.Lock()
	defer w.q.mu.Unlock()
	d := w.q.record(w.record).detail
	return d != nil && slices.ContainsFunc(d.tasks, func(t *task) bool { return t.failures > 0 })
}

func (w *worker[K]) cancelled() bool {
	w.q.mu.Lock()
	defer w.q.mu.Unlock()
	return w.duringRun.cancelled
}

// giveUp reports the last failure. The key counts as running until the hook returns.
func (w *worker[K]) giveUp(outcome meter.Outcome) {
	q, res, key := w.q, &w.result, w.attempt.key
	res.outcome, res.text = outcome, shortText(res.err)
	q.forgetBackoff(key)
	q.logs.giveUps.Error(w.attempt, res.err, "Giving up until the next change")
	if q.typed.giveUp == nil {
		return
	}
	// On a goroutine of its own, runtime.Goexit ends only the hook.
	var hook sync.WaitGroup
	hook.Go(func() {
		w.call(func(ctx context.Context) { q.typed.giveUp(ctx, key, res.err) }, func(error) {})
	})
	hook.Wait()
}

// call runs f with the run's context, under the timeout, and protects the worker from it.
func (w *worker[K]) call(f func(context.Context), faulted func(error)) {
	var ctx context.Context = w.attempt
	if w.q.timeout > 0 {
		var release func()
		ctx, release = withTimeout(ctx, w.q.timeout)
		defer release()
	}
	w.q.protect(w.attempt, w.attempt.key, func() { f(ctx) }, faulted)
}

// protect calls f. If f panics or calls runtime.Goexit, it logs that and calls faulted.
func (q *Queue[K]) protect(ctx context.Context, key K, f func(), faulted func(error)) {
	returned := false
	defer func() {
		if returned {
			return
		}
		fault := errGoexit
		if value := recover(); value != nil {
			if !q.recoverPanics {
				panic(value)
			}
			fault = panicError(value)
			probe.FromContext(ctx).Panicked(fmt.Sprintf("queue %q, key %s", q.name, shortText(key)), fault)
		}
		q.logs.panics.Error(ctx, fault, "Recovered from a fault", "stack", string(debug.Stack()))
		faulted(fault)
	}()
	f()
	returned = true
}

var errGoexit = errors.New("runtime.Goexit was called")

func panicError(value any) error {
	if err, ok := value.(error); ok {
		return fmt.Errorf("panic: %w", err)
	}
	return fmt.Errorf("panic: %v", value)
}

// withTimeout is context.WithTimeout, and also logs a run that ignores it.
func withTimeout(parent context.Context, timeout time.Duration) (_ context.Context, release func()) {
	ctx, cancel := context.WithTimeout(parent, timeout)
	age := min(timeout, noDelay-stuckAfter) + stuckAfter
	stuck := time.AfterFunc(age, func() {
		klog.FromContext(parent).Error(ctx.Err(), "Run ignores its timeout, and holds its key and a worker", "age", age)
	})
	return ctx, func() {
		stuck.Stop()
		cancel()
	}
}

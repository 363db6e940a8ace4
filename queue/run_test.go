package queue_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

func TestStopLetsAShortRunFinishAndStartsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(2*time.Second, succeed[string]), queue.WithGracePeriod(5*time.Second))
		r.Add("a")
		r.Add("b")
		stop := r.start()
		equal(t, "Run", stop(), nil)
		equal(t, "time to stop", time.Since(r.epoch), 2*time.Second)
		r.expect("a#1@0s")
		equal(t, "Len", r.Len(), 1)
	})
}

func TestInterruptedRunCostsNoAttemptAndStaysQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(time.Minute, fail[string]), queue.WithGracePeriod(5*time.Second),
			retryEvery(time.Second), queue.WithMaxAttempts(2))
		r.Add("a")
		equal(t, "Run", r.start()(), nil)
		equal(t, "HasSynced", r.HasSynced(), false)
		equal(t, "Len", r.Len(), 1)

		stop := r.start()
		pass(61 * time.Second)
		equal(t, "Run", stop(), nil)
		r.start()
		pass(time.Hour)
		r.expect("a#1@0s", "a#1@5s", "a#2@1m6s", "a#2@1m11s")
	})
}

func TestInterruptedRunStaysQueuedEvenIfItReturnsNil(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(ctx context.Context, _ string) error { <-ctx.Done(); return nil })
		r.Add("a")
		equal(t, "Run", r.start()(), nil)
		equal(t, "default grace", time.Since(r.epoch), 20*time.Second)
		equal(t, "Len", r.Len(), 1)
	})
}

func TestAbortEndsRunsAtOnce(t *testing.T) {
	for name, stop := range map[string]func(context.CancelCauseFunc, chan struct{}){
		"by cause":  func(cancel context.CancelCauseFunc, _ chan struct{}) { cancel(fmt.Errorf("lost: %w", queue.ErrAbort)) },
		"by signal": func(_ context.CancelCauseFunc, abort chan struct{}) { close(abort) },
		"during the grace period": func(cancel context.CancelCauseFunc, abort chan struct{}) {
			cancel(nil)
			pass(time.Second)
			close(abort)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var cause error
				r := newRig(t, func(ctx context.Context, _ string) error {
					<-ctx.Done()
					cause = context.Cause(ctx)
					return ctx.Err()
				})
				r.Add("a")
				abort := make(chan struct{})
				ctx, cancel := context.WithCancelCause(run.WithAbort(t.Context(), abort))
				defer cancel(nil)
				wait := r.startWith(ctx)
				stop(cancel, abort)
				aborted := time.Now()
				equal(t, "Run", wait(), nil)
				equal(t, "time to stop", time.Since(aborted), 0)
				equal(t, "cause is ErrAbort", errors.Is(cause, queue.ErrAbort), true)
				r.expect("a#1@0s")
			})
		})
	}
}

func TestNoRunStartsOnceTheContextHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		r := newRig(t, func(context.Context, string) error { cancel(); return nil })
		r.Add("a")
		r.Add("b")
		for range 2 {
			equal(t, "Run", r.Run(ctx), nil)
		}
		r.expect("a#1@0s")
	})
}

func TestStuckRunIsNamedAndKeepsItsKeyLockedInTheNextRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		r := newRig(t, func(_ context.Context, key string) error {
			if key == "stuck" {
				<-release
			}
			return nil
		}, queue.WithGracePeriod(time.Second))
		r.Add("stuck")
		contains(t, fmt.Sprint(r.start()()), `queue "test"`, "stuck (running for 6s)")

		r.start()
		r.Add("stuck")
		r.Add("other")
		pass(time.Second)
		close(release)
		r.expect("stuck#1@0s", "other#1@6s", "stuck#1@7s")
	})
}

func TestConcurrentRunIsAnErrorAndHarmsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[string])
		r.start()
		contains(t, fmt.Sprint(r.Run(t.Context())), "already running")
		r.AddAfter("a", time.Second)
		pass(time.Second)
		r.expect("a#1@1s")
	})
}

func TestTimersAndAttemptsSurviveARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, results(errFailed), retryEvery(time.Minute))
		r.Add("a")
		r.AddAfter("b", time.Second)
		equal(t, "Run", r.start()(), nil)
		pass(10 * time.Second)
		r.start()
		pass(time.Hour)
		r.expect("a#1@0s", "b#1@10s", "a#2@1m0s")
	})
}

func TestRunsSeeTheValuesButNotTheDeadlineOfRunsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type key struct{}
		ctx, cancel := context.WithTimeout(context.WithValue(t.Context(), key{}, "value"), time.Second)
		defer cancel()
		var got string
		r := newRig(t, func(ctx context.Context, _ string) error {
			_, hasDeadline := ctx.Deadline()
			got = fmt.Sprint(ctx.Value(key{}), " ", hasDeadline)
			return nil
		})
		r.Add("a")
		equal(t, "Run", r.Run(ctx), nil)
		equal(t, "value and deadline", got, "value false")
		equal(t, "Attempt outside a run", queue.Attempt(ctx), 0)
	})
}

func TestNoRunStartsPastALeadersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(time.Second, succeed[string]))
		deadline := time.Now().Add(500 * ms)
		ctx, cancel := context.WithCancel(t.Context())
		r.Add("a")
		r.Add("b")
		wait := r.startWith(run.WithDeadlineCheck(ctx, func() error {
			if time.Now().After(deadline) {
				return errFailed // The context has yet to be cancelled, as in a process that has just been woken.
			}
			return nil
		}))
		pass(time.Minute)
		r.expect("a#1@0s")
		cancel()
		equal(t, "Run", wait(), nil)
		equal(t, "keys left", r.Len(), 1)
	})
}

func TestFailureAtALeadersDeadlineCostsNoAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(time.Second, fail[string]), queue.WithMaxAttempts(1))
		deadline := time.Now().Add(500 * ms)
		r.Add("a")
		r.startWith(run.WithDeadlineCheck(t.Context(), func() error {
			if time.Now().After(deadline) {
				return errFailed
			}
			return nil
		}))
		pass(time.Minute)
		equal(t, "state", r.status("a").State, queue.Ready)
	})
}

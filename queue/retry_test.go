package queue_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

func TestFailureIsRetriedByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, results(errFailed))
		r.Add("a")
		r.start()
		pass(time.Minute)
		runs := r.take()
		equal(t, "runs", len(runs), 2)
		equal(t, "attempt", runs[1].attempt, 2)
		r.expectEmpty()
	})
}

func TestBackoffDoublesToItsLimitWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fail[string])
		r.Add("a")
		r.start()
		pass(8 * time.Hour) // more failures than a Duration has bits
		runs, base, jittered := r.take(), 5*ms, 0
		between(t, "runs", len(runs), 100, 115)
		for i := 1; i < len(runs); i++ {
			delay := runs[i].at - runs[i-1].at
			between(t, fmt.Sprint("delay ", i), delay, base, base+base/10)
			if delay != base {
				jittered++
			}
			base = min(2*base, 5*time.Minute)
		}
		between(t, "delays with jitter", jittered, 90, len(runs))
	})
}

func failFor(outage time.Duration) func(context.Context, string) error {
	over := time.Now().Add(outage)
	return func(context.Context, string) error {
		if time.Now().Before(over) {
			return errFailed
		}
		return nil
	}
}

func TestDefaultsOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, failFor(time.Minute))
		r.Add("a")
		r.start()
		equal(t, "WaitIdle", r.WaitIdle(t.Context()), nil)
		between(t, "time to converge", time.Since(r.epoch), time.Minute, 2*time.Minute)
		r.expectEmpty()
	})
}

func TestABusyKeyDoesNotWaitMinutesAfterAShortOutage(t *testing.T) {
	for outage, want := range map[time.Duration][2]time.Duration{
		5 * time.Second:  {15 * time.Second, 17 * time.Second}, // one wait of 10s
		20 * time.Second: {35 * time.Second, 39 * time.Second}, // a failed retry doubles it
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, failFor(outage))
			r.start()
			for range 50 {
				r.Add("a")
				pass(100 * ms)
			}
			equal(t, "WaitIdle", r.WaitIdle(t.Context()), nil)
			between(t, "time to converge", time.Since(r.epoch), want[0], want[1])
		})
	}
}

func TestCappedKeyIsGivenUpOnceAndTheNextChangeStartsAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gaveUp []string
		r := newRig(t, failFor(time.Minute), queue.WithMaxAttempts(3), retryEvery(time.Second),
			queue.WithGiveUp(func(ctx context.Context, key string, err error) {
				gaveUp = append(gaveUp, fmt.Sprintf("%s#%d: %v", key, queue.Attempt(ctx), err))
			}))
		r.Add("a")
		r.start()
		pass(2 * time.Minute)
		r.expect("a#1@0s", "a#2@1s", "a#3@2s")
		equal(t, "hook calls", gaveUp, []string{"a#3: failed"})
		equal(t, "lines", len(r.logged("Giving up")), 1)

		r.Add("a")
		r.expect("a#1@2m0s")
		r.expectEmpty()
	})
}

func TestAddRenewsTheAttemptsButOnlyAGiveUpResetsTheDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fail[string], queue.WithMaxAttempts(3), queue.WithBackoff(time.Second, time.Hour))
		nextDelay := func() time.Duration { return time.Until(r.status("a").NextRun) }
		r.start()
		for _, delay := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second} {
			r.Add("a")
			r.expect("a#1@0s")
			between(t, "delay", nextDelay(), delay, delay+delay/10)
		}
		pass(time.Minute)
		equal(t, "retries", len(r.take()), 2)
		r.Add("a")
		between(t, "delay after the give-up", nextDelay(), time.Second, 1100*ms)
	})
}

func TestAddDuringTheLastAttemptIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(time.Second, results(errFailed)), queue.WithMaxAttempts(1))
		r.Add("a")
		r.start()
		r.Add("a")
		pass(time.Minute)
		r.expect("a#1@0s", "a#1@1s")
	})
}

func TestGiveUpHookHoldsTheKeyAndMayReviveIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig[string]
		r = newRig(t, results(queue.Permanent(errFailed)), queue.WithWorkers(2),
			queue.WithGiveUp(func(_ context.Context, key string, _ error) {
				r.AddAfter(key, time.Second)
				time.Sleep(5 * time.Second)
			}))
		r.Add("a")
		r.start()
		pass(time.Minute)
		r.expect("a#1@0s", "a#1@5s")
	})
}

func TestRateLimiterReplacesTheBackoffAndIsToldToForget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, time.Hour)
		r := newRig(t, results(errFailed, errFailed, nil, errFailed, queue.Permanent(errFailed), errFailed), queue.WithRateLimiter(limiter))
		r.start()
		for _, runs := range [][]string{{"a#1@0s", "a#2@1s", "a#3@3s"}, {"a#1@10s", "a#2@11s"}} {
			r.Add("a")
			pass(10 * time.Second)
			r.expect(runs...)
			equal(t, "failures remembered", limiter.NumRequeues("a"), 0)
		}
		r.Add("a")
		r.expect("a#1@20s")
		r.Cancel("a")
		equal(t, "failures remembered after Cancel", limiter.NumRequeues("a"), 0)
	})
}

func TestUncountedConflictBacksOffButUsesNoAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		free := fmt.Errorf("ensure: %w", run.Uncounted(apierrors.NewConflict(schema.GroupResource{}, "a", errFailed)))
		r := newRig(t, results(free, errFailed, free, free, errors.Join(free, errFailed)), queue.WithMaxAttempts(2), retryEvery(time.Second))
		meter.Read(r)
		r.Add("a")
		r.start()
		pass(time.Minute)
		r.expect("a#1@0s", "a#1@1s", "a#2@2s", "a#2@3s", "a#2@4s")
		runs := meter.Read(r).Runs
		equal(t, "conflicts and give-ups", []uint64{runs[meter.Conflict].Count, runs[meter.GaveUp].Count}, []uint64{3, 1})
	})
}

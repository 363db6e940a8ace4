package queue_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/queue"
)

func addRange(r *rig[int], from, to int) {
	for key := from; key < to; key++ {
		r.Add(key)
	}
}

func countRetries[K comparable](runs []call[K]) int {
	return len(slices.DeleteFunc(runs, func(c call[K]) bool { return c.attempt == 1 }))
}

func failFirst[K comparable](ctx context.Context, _ K) error {
	if queue.Attempt(ctx) == 1 {
		return errFailed
	}
	return nil
}

func TestThousandFailuresAreRetriedWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, failFirst[int])
		addRange(r, 0, 1000)
		r.start()
		pass(time.Second)
		equal(t, "retries", countRetries(r.take()), 1000)
		r.expectEmpty()
	})
}

func TestMassFailureStaysWithinTheBudgetAndDelaysNoAdd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fail[int])
		addRange(r, 0, 14_000)
		r.start()
		pass(10 * time.Second)
		between(t, "retries", countRetries(r.take()), 1990, 2000)

		r.Add(-1)
		r.Add(13_999) // waits for the budget
		r.expect("-1#1@10s", "13999#1@10s")
	})
}

func TestBudgetBuildsNoDebt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, failFirst[int], queue.WithRetryRate(1, 1))
		addRange(r, 0, 1000)
		r.start()
		pass(time.Second)
		for key := range 1000 {
			r.Cancel(key)
		}
		r.take()
		r.Add(-1)
		pass(time.Second)
		equal(t, "runs", r.takeKeys(), []int{-1, -1})
	})
}

func TestBudgetIsSpentAtDispatchSoABlockedWorkerSavesUpNoBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(ctx context.Context, key int) error {
			if key == 100 {
				time.Sleep(time.Minute)
				return nil
			}
			return errFailed
		}, queue.WithRetryRate(1, 5))
		addRange(r, 0, 101)
		r.start()
		pass(time.Minute)
		equal(t, "retries at once", countRetries(r.take()), 5)
		pass(10 * time.Second)
		equal(t, "retries in 10s", countRetries(r.take()), 10)
	})
}

func TestAddToAReadyRetryReturnsItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(time.Second, fail[string]), retryEvery(0), queue.WithRetryRate(rate.Every(time.Hour), 1))
		r.Add("a")
		r.Add("b")
		r.Add("c")
		r.start()
		pass(2500 * ms) // c runs, a has the only token, b waits for one
		r.AddWithPriority("a", queue.Low)
		pass(time.Minute)
		r.expect("a#1@0s", "b#1@1s", "c#1@2s", "a#1@3s", "b#2@4s")
	})
}

func TestGroupsShareTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fail[types.NamespacedName], queue.WithRetryRate(1, 1))
		r.start()
		flood(r, "noisy", 1000)
		pass(time.Second)
		quiet := types.NamespacedName{Namespace: "quiet", Name: "a"}
		r.Add(quiet)
		r.take()
		pass(3 * time.Second)
		equal(t, "the quiet group had a retry", slices.Contains(r.takeKeys(), quiet), true)
	})
}

func TestInfiniteRateLiftsTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, failFirst[int], queue.WithRetryRate(rate.Inf, 0))
		addRange(r, 0, 3000)
		r.start()
		pass(6 * ms)
		equal(t, "retries", countRetries(r.take()), 3000)
	})
}

func TestPassingFaultIsNotQueuedBehindThoseThatFailForEver(t *testing.T) {
	for _, after := range []time.Duration{time.Second, 15 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			const unlucky = -1
			r := newRig(t, func(ctx context.Context, key int) error {
				if key == unlucky && queue.Attempt(ctx) > 1 {
					return nil
				}
				return errFailed
			})
			r.start()
			addRange(r, 0, 50_000)
			pass(after)
			r.take()
			r.Add(unlucky)
			pass(time.Second)
			runs := slices.DeleteFunc(r.takeKeys(), func(key int) bool { return key != unlucky })
			equal(t, "its runs in a second", len(runs), 2)
		})
	}
}

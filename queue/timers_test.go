package queue_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconq/reconq/queue"
)

func TestEarliestTimerWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[string])
		r.start()
		for _, d := range []time.Duration{time.Minute, time.Second, time.Hour} {
			r.AddAfter("a", d)
		}
		r.AddAfter("now", -time.Second)
		pass(2 * time.Hour)
		r.expect("now#1@0s", "a#1@1s")
	})
}

func TestRunClearsARequeueButNotAnAddAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, results(queue.RequeueAfter(10*time.Second), queue.RequeueAfter(time.Minute)))
		r.Add("a")
		r.AddAfter("a", time.Hour)
		r.start()
		pass(time.Second)
		r.Add("a")
		pass(2 * time.Hour)
		r.expect("a#1@0s", "a#1@1s", "a#1@1m1s", "a#1@1h0m0s")
	})
}

func TestTimerSetDuringARunOutlivesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(2*time.Second, results(nil, queue.RequeueAfter(time.Hour))), queue.WithWorkers(2))
		r.Add("a")
		r.start()
		r.AddAfter("a", time.Second) // falls due during the run
		pass(3 * time.Second)
		r.AddAfter("a", 7*time.Second) // is earlier than the run's own
		pass(2 * time.Hour)
		r.expect("a#1@0s", "a#1@2s", "a#1@10s")
	})
}

func TestEarlierTimerBringsARetryForward(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, results(errFailed, errFailed), retryEvery(time.Minute))
		r.Add("a")
		r.start()
		r.AddAfter("a", time.Second)
		pass(2 * time.Second)
		r.AddAfter("a", time.Hour)
		pass(2 * time.Hour)
		r.expect("a#1@0s", "a#2@1s", "a#3@1m1s", "a#1@1h0m2s")
	})
}

func TestTimersFallDueWithoutRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[int])
		for key := range 3000 {
			r.AddAfter(key, time.Second)
		}
		equal(t, "Len", r.Len(), 0)
		pass(time.Second)
		equal(t, "Len", r.Len(), 3000)
	})
}

func TestDebounceWaitsForQuietUpToItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[string], queue.WithDebounce(time.Second, 5*time.Second))
		r.start()
		for range 9 {
			r.Add("a")
			pass(700 * ms)
		}
		pass(time.Minute)
		r.expect("a#1@5s", "a#1@6.6s")
		r.expectEmpty()
	})
}

func TestDebounceCountsFromAnAddDuringTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(2*time.Second, succeed[string]), queue.WithDebounce(time.Second, 5*time.Second))
		r.Add("a")
		r.start()
		pass(2500 * ms)
		r.Add("a")
		pass(time.Minute)
		r.expect("a#1@1s", "a#1@3.5s")
	})
}

func TestDebounceDelaysNoTimerOrRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, results(errFailed), queue.WithDebounce(time.Minute, time.Hour), retryEvery(time.Second))
		r.start()
		r.Add("a")
		r.AddAfter("a", time.Second)
		pass(2 * time.Hour)
		r.expect("a#1@1s", "a#2@2s")
	})
}

func TestMinIntervalBoundsAFightAndDropsNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ours *rig[string]
		theirs := newRig(t, func(context.Context, string) error {
			if time.Since(ours.epoch) < 3*time.Second {
				ours.Add("a")
			}
			return nil
		})
		ours = newRig(t, func(context.Context, string) error { theirs.Add("a"); return nil }, queue.WithMinInterval(time.Second))
		ours.Add("a")
		theirs.start()
		ours.start()
		pass(time.Minute)
		ours.expect("a#1@0s", "a#1@1s", "a#1@2s", "a#1@3s")
		ours.expectEmpty()
	})
}

func TestMinIntervalHoldsRetriesAndTimersAndSurvivesCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, results(errFailed, queue.RequeueAfter(ms)), queue.WithMinInterval(time.Second))
		r.Add("a")
		r.start()
		pass(2 * time.Second)
		r.Cancel("a")
		r.Add("a")
		pass(time.Minute)
		r.expect("a#1@0s", "a#2@1s", "a#1@2s", "a#1@3s")
	})
}

func TestAddAfterIsNotLostToATimerThatIsAlreadyDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[string])
		r.AddAfter("a", time.Second)
		pass(10 * time.Second)
		r.AddAfter("a", time.Hour)
		r.start()
		pass(2 * time.Hour)
		r.expect("a#1@10s", "a#1@1h0m10s")
	})
}

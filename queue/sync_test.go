package queue_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconq/reconq/queue"
)

func TestSyncedOnlyAfterTheLastStartUpKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		r := newRig(t, func(_ context.Context, key int) error {
			if key >= 999 {
				<-release
			}
			return nil
		}, queue.WithWorkers(4))
		defer close(release)
		addRange(r, 0, 1000)
		r.start()
		equal(t, "HasSynced", r.HasSynced(), false)
		release <- struct{}{}
		r.Add(1000) // is not part of the backlog
		synctest.Wait()
		equal(t, "HasSynced", r.HasSynced(), true)
	})
}

func TestEmptyBacklogSyncsWhenRunBegins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[string])
		r.AddAfter("timer", time.Hour)
		equal(t, "before Run", r.HasSynced(), false)
		r.start()
		equal(t, "after", r.HasSynced(), true)
	})
}

func TestFailingKeyDoesNotHoldUpSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fail[string])
		r.Add("a")
		r.start()
		equal(t, "HasSynced", r.HasSynced(), true)
	})
}

func TestWaitIdleWaitsForDebounceRunsAndRetriesButNotTimers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(time.Second, results(errFailed, queue.RequeueAfter(time.Hour))),
			queue.WithDebounce(time.Second, time.Second), retryEvery(time.Second))
		equal(t, "WaitIdle when new", r.WaitIdle(t.Context()), nil)
		r.Add("a")
		r.AddAfter("b", time.Hour)
		r.start()
		equal(t, "WaitIdle", r.WaitIdle(t.Context()), nil)
		equal(t, "waited", time.Since(r.epoch), 4*time.Second)
	})
}

func TestWaitIdleEndsWithItsContextOrTheLastCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[string])
		r.Add("a")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		equal(t, "timed out", errors.Is(r.WaitIdle(ctx), context.DeadlineExceeded), true)
		time.AfterFunc(time.Second, func() { r.Cancel("a") })
		equal(t, "WaitIdle", r.WaitIdle(t.Context()), nil)
	})
}

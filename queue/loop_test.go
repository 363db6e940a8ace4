package queue_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/queue"
)

func TestTenLapsAreFreeAndThenTheDelayDoublesToTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, nil, immediately, queue.WithLoopDelay(30*ms))
		w.Add("a")
		w.start()
		equal(t, "runs at once", len(w.take()), 11)
		pass(100 * ms)
		w.expect("a#1@5ms", "a#1@15ms", "a#1@35ms", "a#1@65ms", "a#1@95ms")
		equal(t, "loop", w.status("a").Loop, &queue.Loop{Laps: 15, Object: "Widget a"})
		equal(t, "lines", len(w.logged("Slowing down a loop")), 1)

		w.Add("a")
		w.expect("a#1@100ms")
		w.AddFor("a", &metav1.ObjectMeta{Name: "a", UID: "of another kind", ResourceVersion: "1"})
		w.expect("a#1@100ms")

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		equal(t, "still busy", w.WaitIdle(ctx) != nil, true)
	})
}

func TestDeadlineThatStaysInThePastDoesNotRunHot(t *testing.T) {
	for _, result := range []error{
		queue.RequeueAfter(-time.Hour),
		queue.RetryAfter(errFailed, -time.Hour),
		errors.Join(errFailed, queue.RequeueAfter(0)),
		errors.Join(queue.Permanent(errFailed), queue.RequeueAfter(0)),
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, slowly(ms, func(context.Context, string) error { return result }))
			r.Add("a")
			r.start()
			pass(time.Minute)
			between(t, "runs in a minute of "+result.Error(), len(r.take()), 10, 80)
			between(t, "lines", len(r.logged("")), 1, 100)
		})
	}
}

func TestLoopDelayOfZeroLetsLoopsRunFreely(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, queue.RequeueAfter(time.Hour), lagging(ms), queue.WithLoopDelay(0))
		w.Add("a")
		w.start()
		pass(time.Second)
		equal(t, "runs", len(w.take()), 1001)
		equal(t, "loop", w.status("a").Loop, nil)
		equal(t, "log", w.logged(""), nil)
	})
}

func TestStreakEndsAfterTenQuietSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, nil, notAtAll)
		w.Add("a")
		w.start()
		for range 11 {
			pass(9 * time.Second)
			w.AddObject(object(1000))
		}
		equal(t, "state", w.status("a").State, queue.Debounced)
		pass(10*time.Second + 5*ms)
		w.expectEmpty()
	})
}

package queue_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/run"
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
		equal(t, "runs after an Add", len(w.take()), 11)
		w.AddFor("a", &metav1.ObjectMeta{Name: "a", UID: "of another kind", ResourceVersion: "1"})
		equal(t, "runs after an outside change", len(w.take()), 11)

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

func TestAnswersAreSlowedButNotReportedUnlessAValueIsWrittenBack(t *testing.T) {
	for _, writesBack := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			version := 0
			r := newRig(t, func(ctx context.Context, _ string) error {
				version++
				w := writeOf(object(version))
				w.Fields = func() ([]run.Field, bool) {
					fields := []run.Field{{Path: "count", Digest: uint32(version)}}
					if writesBack {
						fields = append(fields, run.Field{Path: "label"})
					}
					return fields, true
				}
				run.From(ctx).Wrote(w)
				return nil
			})
			r.Add("a")
			r.start()
			for range 30 {
				pass(9 * time.Second)
				r.AddObject(object(1000))
			}
			status := r.status("a")
			equal(t, "state", []any{status.State, status.Priority}, []any{queue.Debounced, queue.Low})
			equal(t, "reported", []bool{status.Loop != nil, len(r.logged("loop")) == 1}, []bool{writesBack, writesBack})
			pass(11 * time.Second)
			r.expectEmpty()
		})
	}
}

func TestLoopThroughTwoQueuesIsSlowedThoughEachEventOutrunsItsReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rigs [2]*rig[string]
		var version atomic.Int64
		for i := range rigs {
			rigs[i] = newRig(t, func(ctx context.Context, _ string) error {
				obj := &metav1.ObjectMeta{Name: fmt.Sprint(i), UID: types.UID(fmt.Sprint(i)), ResourceVersion: fmt.Sprint(version.Add(1))}
				_, end := run.From(ctx).BeginWrite(changeOf(obj))
				defer end()
				time.Sleep(5 * ms)
				rigs[1-i].AddFor("a", obj)
				time.Sleep(ms)
				wrote(ctx, obj)
				return nil
			})
			rigs[i].start()
		}
		rigs[0].Add("a")
		pass(time.Minute)
		for _, r := range rigs {
			between(t, "runs", len(r.take()), 30, 45)
			equal(t, "lines", len(r.logged("Slowing down a loop")), 1)
		}
	})
}

func TestLoopWhoseRoundTakesMinutesIsStillCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, nil, func(w *writer, obj metav1.Object) {
			time.Sleep(50 * time.Second)
			w.AddObject(obj)
		}, queue.WithMinInterval(time.Minute))
		w.Add("a")
		stop := w.start()
		pass(30*110*time.Second + 70*time.Second)
		equal(t, "lines", len(w.logged("Slowing down a loop")), 1)
		equal(t, "Run", stop(), nil)
	})
}

func TestTenThousandLoopingKeysShareABudgetAndLeaveHalfOfTheWorkersTimeFree(t *testing.T) {
	for _, c := range []struct {
		keys, perSecond int
		cost            time.Duration
	}{{10_000, 100, 0}, {200, 20, 50 * ms}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(context.Context, int) error {
				time.Sleep(c.cost)
				return queue.RequeueAfter(0)
			}, queue.WithWorkers(2))
			addRange(r, 0, c.keys)
			stop := r.start()
			pass(time.Second + time.Duration(12*c.keys)*c.cost) // The free laps are over.
			r.take()
			pass(10 * time.Second)
			between(t, "runs in 10s", len(r.take()), 10*c.perSecond-1, 10*c.perSecond+1)

			r.Add(-1)
			equal(t, "a fresh key runs at once", slices.Contains(r.takeKeys(), -1), true)
			equal(t, "Run", stop(), nil)
		})
	}
}

func TestTaskThatKeepsStartingAgainIsSlowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		r := newRig(t, func(ctx context.Context, _ string) error {
			runs++
			_, err := queue.Task(ctx, "restless", runs, func(context.Context) (int, error) { return 0, nil })
			return err
		})
		r.Add("a")
		r.start()
		pass(time.Minute)
		between(t, "runs", len(r.take()), 70, 80)
		equal(t, "lines", len(r.logged("Slowing down a loop")), 1)
	})
}

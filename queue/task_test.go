package queue_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

// A journal records what tasks and runs do, with the time.
type journal struct {
	t      *testing.T
	epoch  time.Time
	mu     sync.Mutex
	events []string
}

func newJournal(t *testing.T) *journal { return &journal{t: t, epoch: time.Now()} }

func (j *journal) add(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, fmt.Sprintf(format+"@%v", append(args, time.Since(j.epoch))...))
}

func (j *journal) expect(want ...string) {
	j.t.Helper()
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	equal(j.t, "events", j.events, want)
	j.events = nil
}

// backUp asks for a task that takes a minute, or a second more once it is cancelled.
func (j *journal) backUp(ctx context.Context, inputs string) error {
	result, err := queue.Task(ctx, "backup", inputs, func(ctx context.Context) (string, error) {
		j.add("start %s", inputs)
		select {
		case <-time.After(time.Minute):
		case <-ctx.Done():
			time.Sleep(time.Second)
			j.add("stopped %s", inputs)
		}
		return inputs, nil
	})
	if err == nil {
		j.add("got %s", result)
	}
	return err
}

func TestTaskHoldsNoWorkerAndItsResultLastsWhileRunsAskForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJournal(t)
		r := newRig(t, j.backUp)
		r.start()
		r.Add("a")
		pass(time.Second)
		r.Add("b")
		r.Add("a")
		equal(t, "WaitIdle", r.WaitIdle(t.Context()), nil)
		j.expect("start a@0s", "start b@1s")
		status := r.status("a")
		equal(t, "waits", []any{status.State, status.Wait.Reason, status.NextRun.IsZero()}, []any{queue.WaitingState, "TaskRunning", true})
		equal(t, "tasks", status.Tasks, []queue.TaskStatus{{Name: "backup", State: "running", Started: r.epoch}})

		pass(time.Hour)
		r.Add("a")
		j.expect("got a@1m0s", "got b@1m1s", "got a@1h0m1s")
		equal(t, "tasks", r.status("a").Tasks, []queue.TaskStatus{{Name: "backup", State: "done"}})
	})
}

func TestTaskWithOtherInputsStartsOnceTheOldOneHasReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, inputs := newJournal(t), ""
		r := newRig(t, func(ctx context.Context, _ string) error { return j.backUp(ctx, inputs) })
		r.start()
		for _, inputs = range []string{"v1", "v2", "v3", "v1"} {
			r.Add("a")
			pass(100 * ms)
		}
		pass(time.Hour)
		j.expect("start v1@0s", "stopped v1@1.1s", "start v1@1.1s", "got v1@1m1.1s")
	})
}

func TestTaskEndsWhenItsKeyNoLongerWantsIt(t *testing.T) {
	for name, c := range map[string]struct {
		result error
		ends   bool
	}{
		"success": {nil, true}, "requeue": {queue.RequeueAfter(time.Hour), true}, "give-up": {queue.Permanent(errFailed), true},
		"failure": {queue.RetryAfter(errFailed, time.Hour), false}, "waiting": {errWaiting, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j, asks := newJournal(t), true
				r := newRig(t, func(ctx context.Context, key string) error {
					if asks {
						return j.backUp(ctx, key)
					}
					return c.result
				})
				r.Add("a")
				r.start()
				asks = false
				r.Add("a")
				pass(10 * time.Second)
				if c.ends {
					j.expect("start a@0s", "stopped a@1s")
				} else {
					j.expect("start a@0s")
				}
				r.Cancel("a")
				pass(time.Hour)
				r.expect("a#1@0s", "a#1@0s")
				r.expectEmpty()
			})
		})
	}
}

func TestDeletionOfItsObjectEndsATaskThoughTheRunFailsOrWaits(t *testing.T) {
	for name, c := range map[string]struct {
		reason event.Reason
		result error // nil if the run still asks for the task
		want   []string
	}{
		"failure":     {event.Gone, errFailed, []string{"stopped a@2s"}},
		"waiting":     {event.Unknown, errWaiting, []string{"stopped a@2s"}},
		"still asked": {event.Gone, nil, nil},
		"unavailable": {event.Unavailable, errFailed, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j := newJournal(t)
				var r *rig[string]
				r = newRig(t, func(ctx context.Context, key string) error {
					if time.Since(r.epoch) > 0 && c.result != nil {
						return c.result
					}
					if time.Since(r.epoch) == 0 { // The object goes while the first run is in progress.
						event.Deliver(handler.ObjectHandler(r.AddObject), event.Event{Old: object(1), Reason: c.reason})
						time.Sleep(time.Second)
					}
					return j.backUp(ctx, key)
				})
				r.Add("a")
				r.start()
				pass(10 * time.Second)
				j.expect(append([]string{"start a@1s"}, c.want...)...)
			})
		})
	}
}

func TestTaskOfACancelledKeyDoesNotOverlapItsSuccessor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJournal(t)
		r := newRig(t, j.backUp)
		r.Add("a")
		r.start()
		r.Cancel("a")
		r.Add("a")
		pass(time.Hour)
		j.expect("start a@0s", "stopped a@1s", "start a@1s", "got a@1m1s")
	})
}

func TestFailingTaskBacksOffAndUsesUpTheAttempts(t *testing.T) {
	for name, fault := range map[string]func() error{
		"error":  func() error { return errFailed },
		"panic":  func() error { panic("boom") },
		"Goexit": func() error { runtime.Goexit(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				j := newJournal(t)
				r := newRig(t, func(ctx context.Context, _ string) error {
					_, err := queue.Task(ctx, "backup", 1, func(context.Context) (int, error) {
						j.add("start")
						return 0, fault()
					})
					return err
				}, queue.WithMaxAttempts(4), queue.WithRateLimiter(workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, time.Hour)),
					queue.WithGiveUp(func(ctx context.Context, _ string, _ error) { j.add("gave up after %d", queue.Attempt(ctx)) }))
				r.Add("a")
				r.start()
				pass(time.Hour)
				j.expect("start@0s", "start@1s", "start@3s", "start@7s", "gave up after 4@7s")
				r.expectEmpty()
			})
		})
	}
}

func TestTwoFailingTasksOfOneKeyStillBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(ctx context.Context, _ string) (all error) {
			for i := range 2 {
				_, err := queue.Task(ctx, fmt.Sprint(i), 1, func(context.Context) (int, error) {
					time.Sleep(time.Duration(i+1) * ms)
					return 0, errFailed
				})
				all = errors.Join(all, err)
			}
			return all
		})
		r.Add("a")
		r.start()
		pass(time.Minute)
		between(t, "runs", len(r.take()), 10, 40)
	})
}

func TestStopEndsTasksAtOnceAndTheNextRunStartsThemAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJournal(t)
		r := newRig(t, j.backUp, queue.WithTaskLimit(1))
		r.Add("a")
		r.Add("b")
		stop := r.start()
		equal(t, "state", r.status("b").Tasks[0].State, "queued")
		equal(t, "Run", stop(), nil)
		j.expect("start a@0s", "stopped a@1s")
		r.start()
		pass(time.Hour)
		equal(t, "events", len(j.events), 4)
		equal(t, "the last", j.events[3], "got a@2m1s")
	})
}

func TestLostLeaseEndsTasksAndRunNamesOneThatIgnoresIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJournal(t)
		r := newRig(t, func(ctx context.Context, _ string) error {
			_, err := queue.Task(ctx, "deaf", 1, func(ctx context.Context) (int, error) {
				j.add("start, with a deadline: %v", run.DeadlineCheck(ctx) != nil)
				<-ctx.Done()
				time.Sleep(time.Minute)
				return 0, nil
			})
			return err
		})
		r.Add("a")
		lost := make(chan struct{})
		wait := r.startWith(run.WithDeadlineCheck(run.WithAbort(t.Context(), lost), func() error { return nil }))
		close(lost)
		contains(t, wait().Error(), `a (task "deaf" running for 5s)`)

		stop := r.start()
		r.Add("a")
		pass(time.Hour)
		j.expect("start, with a deadline: true@0s", "start, with a deadline: false@1m0s")
		_ = stop()
		pass(time.Minute)
	})
}

func TestTasksContextHasALoggerAndIsNoRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(ctx context.Context, _ string) error {
			_, err := queue.Task(ctx, "outer", 1, func(ctx context.Context) (any, error) {
				_, err := queue.Task(ctx, "inner", 1, func(context.Context) (any, error) { return nil, nil })
				klog.FromContext(ctx).Error(err, "inside", "run", run.From(ctx) != nil)
				return nil, nil
			})
			return err
		})
		r.Add("a")
		r.start()
		contains(t, r.logged("inside")[0], `queue="test" key="a" task="outer" run=false`, "not that of a run")
		equal(t, "state", r.status("a").State, queue.Idle)
	})
}

func TestTaskRefusesWhatCouldNeverWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := func(context.Context) (int, error) { panic("started") }
		errorOf := func(_ int, err error) string { return fmt.Sprint(queue.Failed(err), " ", err) }
		var kept context.Context
		var got []string
		r := newRig(t, func(ctx context.Context, _ string) error {
			kept = ctx
			got = []string{
				errorOf(queue.Task(ctx, "x", [1]any{[]int{1}}, f)), errorOf(queue.Task(ctx, "x", math.NaN(), f)),
				errorOf(queue.Task[int, int](ctx, "x", 1, nil)),
			}
			return nil
		})
		r.Add("a")
		r.start()
		got = append(got, errorOf(queue.Task(kept, "x", 1, f)), errorOf(queue.Task(t.Context(), "x", 1, f)))
		for i, want := range []string{"cannot be compared", "cannot be compared", "is nil", "not that of a run", "not that of a run"} {
			contains(t, got[i], `true queue.Task("x")`, want)
		}
		r.expectEmpty()
	})
}

func TestSkippedTaskIsReportedAndNeverStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := newJournal(t)
		r := newRig(t, j.backUp)
		r.Add("a")
		r.startWith(run.WithShadow(t.Context(), &run.Shadow{OnTask: func(task run.SkippedTask) { j.add("skipped %v", task) }}))
		j.expect("skipped {test a backup}@0s")
		equal(t, "reason", r.status("a").Wait.Reason, "TaskUntried")
	})
}

func TestEndTasksWaitsForTheTasksOfItsScopeAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, ending := newJournal(t), false
		r := newRig(t, func(ctx context.Context, key string) error {
			_, watching := queue.Task(ctx, "watch", 1, func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, nil })
			if !ending {
				return j.backUp(run.WithTaskScope(run.WithTaskScope(ctx, "outer"), "inner"), key)
			}
			j.add("%v", run.EndTasks(ctx, "outer"))
			return watching
		})
		r.Add("a")
		r.start()
		ending = true
		r.Add("a")
		pass(time.Hour)
		j.expect("start a@0s", "these tasks have yet to stop: backup@0s", "stopped a@1s", "<nil>@1s")
		equal(t, "tasks", r.status("a").Tasks, []queue.TaskStatus{{Name: "watch", State: "running", Started: r.epoch}})
	})
}

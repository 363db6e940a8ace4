package queue

import (
	"context"
	"fmt"
	"reflect"

	"github.com/reconq/reconq/internal/run"
)

// Task runs slow work for the running key without holding a worker. The first call with a name
// starts f on a goroutine of the queue's, and returns a [Waiting]. When f returns, the key runs
// again, and Task gives f's result for as long as runs ask with equal inputs. Put in inputs whatever
// must make the work start again, such as the object's UID and generation.
//
// If f fails or panics, Task returns that error once, and the next call starts f again. The task
// counts its own failures, so the Waiting in between resets neither the key's backoff nor
// [WithMaxAttempts]. A failure of f does not cut short a backoff that the key is already in.
//
// The context of f ends, and its result is forgotten, when:
//   - a run asks with other inputs. The new f starts once the old one has returned, so two calls for
//     one key and name never overlap.
//   - a run that neither fails nor waits does not ask for the task.
//   - the first run after [Queue.AddObject] was told of a deletion does not ask for it, however that run ends.
//   - the key is cancelled or given up.
//   - an informer's Finalize is about to call CleanUp, if Work asked for the task.
//
// It also ends at once when the queue stops or its Lease is lost. [Queue.Run] waits for f as it does
// for a run, and the next Run runs the key. Whatever f returns after its context has ended is discarded.
//
// f may run for ever, as a watcher does. Its context has the values of Run's and a logger that names
// the task. It is not a run's context: what f fetches wakes no key, and what f writes is not the
// key's own. Results are kept only in memory, so f must bear being run again after a restart.
// [Queue.WaitIdle] does not wait for tasks.
//
// Task fails outside a run, and if inputs cannot be compared. In a shadow it starts nothing, and
// returns a Waiting.
func Task[I comparable, R any](ctx context.Context, name string, inputs I, f func(context.Context) (R, error)) (R, error) {
	var none R
	a, inRun := run.From(ctx).(anyAttempt)
	switch {
	case !inRun:
		return none, errOutsideRun(name)
	case f == nil:
		return none, fmt.Errorf("queue.Task(%q): the function is nil", name)
	case !reflect.ValueOf(&inputs).Elem().Comparable() || inputs != inputs: //nolint:gocritic // NaN is not equal to itself.
		return none, fmt.Errorf("queue.Task(%q): the inputs cannot be compared, because they hold a slice, a map, a function or NaN", name)
	}
	result := a.askForTask(ctx, name, taskInputs[I, R]{inputs}, func(ctx context.Context) (any, error) { return f(ctx) })
	value, _ := result.value.(R)
	return value, result.err
}

// taskInputs has the result's type in its own, so that a call never gets a result of another type.
type taskInputs[I comparable, R any] struct{ inputs I }

type taskFunc func(context.Context) (any, error)

type taskResult struct {
	value any
	err   error
}

func errOutsideRun(task string) error {
	return fmt.Errorf("queue.Task(%q): the context is not that of a run in progress", task)
}

func (a *attempt[K]) askForTask(ctx context.Context, name string, inputs any, f taskFunc) taskResult {
	w, q := a.worker, a.worker.q
	if shadow := run.ShadowOf(ctx); shadow != nil {
		shadow.SkipTask(run.SkippedTask{Queue: q.name, Key: shortText(a.key), Name: name})
		return taskResult{err: run.Waiting("TaskUntried", "the task %q is not started in a shadow", name)}
	}
	scopes := run.TaskScopes(ctx)
	unfinished := taskResult{err: run.Waiting("TaskRunning", "the task %q has not finished", name)}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case w.attempt != a:
		return taskResult{err: errOutsideRun(name)}
	case w.duringRun.cancelled:
		return unfinished
	}

	d := q.record(w.record).ensureDetail()
	d.id, d.group = w.record, w.group
	t := d.ensureTask(name)
	if t.inputs != inputs {
		q.resetTask(t)
		t.inputs = inputs
	}
	t.asked, t.scopes, t.wakesKey = true, scopes, false

	if result := t.result; result != nil {
		if result.err != nil {
			t.result = nil
			a.taskFailures.Store(max(a.taskFailures.Load(), t.failures))
		}
		return *result
	}
	if t.ctx == nil || t.ctx.Err() != nil {
		t.next, t.term, t.lap = f, w.term, w.lap().next()
		w.duringRun.startedTask = true
		q.scheduleTask(t)
	}
	return unfinished
}

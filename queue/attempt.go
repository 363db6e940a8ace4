package queue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/run"
)

// Attempt returns which attempt the run that ctx belongs to is, from 1. The count
// starts again after a success, a give-up or a new Add. In the give-up hook it is
// the attempt that failed last, and outside a run it is 0. Once [Task] has returned a failure, it is at least the
// number of times that the task has failed.
func Attempt(ctx context.Context) int {
	if a, ok := run.From(ctx).(anyAttempt); ok {
		return int(a.count())
	}
	return 0
}

// anyAttempt is an attempt, for the functions that do not know the type of its key.
type anyAttempt interface {
	count() int32
	askForTask(ctx context.Context, name string, inputs any, f taskFunc) taskResult
}

// An attempt is the context of one run, and its run.Record. It cannot be reused,
// because the reconciler may keep it, so a worker allocates a few at a time.
type attempt[K comparable] struct {
	worker *worker[K]
	key    K
	number int32
	// taskFailures is the highest count of failures among the tasks whose errors the run was given.
	taskFailures atomic.Int32
}

// count returns which attempt this is. A failed task brings its own count with it.
func (a *attempt[K]) count() int32 { return max(a.number, a.taskFailures.Load()) }

func (w *worker[K]) newAttempt() *attempt[K] {
	if len(w.spare) == 0 {
		w.spare = make([]attempt[K], 10)
	}
	a := &w.spare[0]
	a.worker, w.spare = w, w.spare[1:]
	return a
}

func (a *attempt[K]) Deadline() (time.Time, bool) { return a.worker.term.runs.Deadline() }
func (a *attempt[K]) Done() <-chan struct{}       { return a.worker.term.runs.Done() }
func (a *attempt[K]) Err() error                  { return a.worker.term.runs.Err() }

func (a *attempt[K]) Value(key any) any {
	if key == (run.RecordKey{}) {
		return a
	}
	value := a.worker.term.runs.Value(key)
	// The logger's key is private to logr, so it is known by its value. Deriving it
	// here spares the runs that log nothing.
	if logger, ok := value.(klog.Logger); ok {
		return logger.WithValues("queue", a.worker.q.name, "key", shortText(a.key), "attempt", a.count())
	}
	return value
}

// Locals implements run.Record.
func (a *attempt[K]) Locals() *sync.Map {
	w := a.worker
	w.q.mu.Lock()
	defer w.q.mu.Unlock()
	if w.attempt != a {
		return nil
	}
	if w.duringRun.locals == nil {
		w.duringRun.locals = new(sync.Map)
	}
	return w.duringRun.locals
}

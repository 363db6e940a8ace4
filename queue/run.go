package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/run"
)

// ErrAbort stops a queue with no grace period, if it is the cause with which Run's
// context is cancelled. See [context.WithCancelCause].
var ErrAbort = errors.New("queue aborted")

var errGraceOver = errors.New("queue stopped, and its grace period is over")

// stuckAfter is how long a run may ignore its cancellation before it is reported.
const stuckAfter = 5 * time.Second

// A term is one call of Run.
type term struct {
	ctx   context.Context // Run's own
	abort <-chan struct{}
	check func() error    // of a leader's deadline; may be nil
	runs  context.Context // outlives ctx by the grace period
	tasks context.Context // ends with ctx

	goroutines int           // the workers and tasks that have yet to return; under the queue's lock
	retired    chan struct{} // closed when none of them is left
}

// release counts a worker or a task that has returned.
func (t *term) release() {
	if t.goroutines--; t.goroutines == 0 {
		close(t.retired)
	}
}

// over reports whether no more runs may start.
func (t *term) over() bool { return t.ctx.Err() != nil || t.aborted() }

// aborted reports whether the runs in progress are about to be cancelled, with no grace.
func (t *term) aborted() bool {
	select {
	case <-t.abort:
		return true
	default:
		return t.check != nil && t.check() != nil
	}
}

// Run runs keys until ctx ends. Then no new run starts, and those in progress keep
// a live context for the grace period, or none if the cause is [ErrAbort]. A run
// that is cancelled in this way costs no attempt, and its key stays queued,
// whatever it returns. The contexts of tasks end at once.
//
// Run returns nil once all runs and tasks have returned. If one is still going 5 seconds
// after the grace period, Run returns an error that names its key, and that key or task
// cannot run again until it does return.
//
// Run may be called again after it has returned, and carries on with the keys,
// timers and attempts as they were. A concurrent second call is an error.
//
// While it is not running, as on a standby, the queue forgets the keys that ObjectHandler, Map
// and Owner last queued over 10 minutes ago. If it has, Run first has those handlers replay
// their informers' caches, so every key that a fresh start would run still runs.
func (q *Queue[K]) Run(ctx context.Context) error {
	// A logger must be in the context for each run to derive its own.
	values := klog.NewContext(context.WithoutCancel(ctx), klog.FromContext(ctx))
	runs, interrupt := context.WithCancelCause(values)
	defer interrupt(nil)
	tasks, endTasks := context.WithCancel(klog.NewContext(ctx, klog.FromContext(ctx)))
	defer endTasks()
	t := &term{
		ctx: ctx, abort: run.Aborted(ctx), check: run.DeadlineCheck(ctx),
		runs: runs, tasks: tasks, goroutines: q.workerCount, retired: make(chan struct{}),
	}
	alarm := time.NewTimer(0)
	defer alarm.Stop()

	if !q.activate() {
		return fmt.Errorf("queue %q is already running", q.name)
	}
	if shadow := run.ShadowOf(ctx); shadow != nil {
		shadow.StartQueue(q)
		defer q.beginShadow(shadow)()
	}
	q.replay(ctx)
	q.begin(t, alarm)
	for !t.over() {
		select {
		case <-ctx.Done():
		case <-t.abort:
		case <-alarm.C:
			for _, slow := range q.onAlarm() {
				q.logs.slowRuns.Error(slow.ctx, errSlowRun, "Run is slow, and holds its key and a worker", "age", slow.age)
			}
		}
	}
	endTasks()
	q.stopDispatching()

	interrupt(t.grace(q.gracePeriod))
	select {
	case <-t.retired:
	case <-time.After(stuckAfter):
	}
	return q.end(t)
}

// activate makes the queue active, and reports whether it was not already.
func (q *Queue[K]) activate() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.forgetOldKeys()
	was := q.active
	q.active = true
	return !was
}

// begin starts the term's workers.
func (q *Queue[K]) begin(t *term, alarm *time.Timer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.started = true
	q.alarm, q.alarmAt, q.checkRunsAt = alarm, 0, 0
	for range q.workerCount {
		q.lastWorker++
		w := &worker[K]{q: q, term: t, number: q.lastWorker}
		q.workers[w.number] = w
		go w.work()
	}
}

// onAlarm does what has become due, and returns the runs to log as slow.
func (q *Queue[K]) onAlarm() []slowReport {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.alarmAt = never
	q.advance()
	return q.slowRuns(q.now())
}

func (q *Queue[K]) stopDispatching() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.alarm = nil
	unpublish(q.published.rotate())
	unpublish(q.published.rotate())
	q.wake.Broadcast()
	q.startTasks() // None starts, but the keys of the queued tasks become ready for the next Run.
}

// grace waits while the runs in progress may go on, and returns why they may not.
func (t *term) grace(period time.Duration) error {
	if errors.Is(context.Cause(t.ctx), ErrAbort) {
		return ErrAbort
	}
	select {
	case <-t.retired:
		return nil
	case <-t.abort:
		return ErrAbort
	case <-time.After(period):
		return errGraceOver
	}
}

func (q *Queue[K]) retire(w *worker[K]) {
	delete(q.workers, w.number)
	w.term.release()
}

// end closes the term, and returns an error if any of its runs or tasks is stuck.
func (q *Queue[K]) end(t *term) error {
	type stuck struct {
		key   K
		what  string
		since moment
	}
	var all []stuck
	q.mu.Lock()
	q.active = false
	for _, w := range q.workers {
		if w.term == t && w.attempt != nil {
			all = append(all, stuck{w.attempt.key, "running", q.record(w.record).since})
		}
	}
	for c := range q.taskCalls.All() {
		if c.term == t {
			all = append(all, stuck{c.key, fmt.Sprintf("task %q running", c.task.name), c.task.started})
		}
	}
	q.mu.Unlock()
	if len(all) == 0 {
		return nil
	}

	var names []string
	for _, s := range all {
		names = append(names, fmt.Sprintf("%s (%s for %v)", shortText(s.key), s.what, q.now().sub(s.since).Round(time.Millisecond)))
	}
	slices.Sort(names)
	if len(names) > maxListed {
		names = append(names[:maxListed], fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return fmt.Errorf("queue %q: runs ignored cancellation for %v: %s", q.name, stuckAfter, strings.Join(names, ", "))
}

package queue

import (
	linked "container/list"
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/shrink"
)

// A Queue runs a reconciler for the keys added to it. Its methods are safe for
// concurrent use, also from the reconciler, and none but Run and WaitIdle waits
// for a run.
type Queue[K comparable] struct {
	epoch time.Time // moment zero
	tap             // for package monitor
	settings
	typed callbacks[K]
	name  string
	logs  failureLogs

	// mu guards all that follows, every record, and the workers' shared fields.
	// The user's code never runs under it.
	mu      sync.Mutex
	wake    sync.Cond // workers wait here for a ready key
	records table[K, record]

	// Each record is in exactly one of these, according to its state.
	byTurn  [states]*priorityQueue[K] // ready, throttled and slowed; nil for the other states
	workers map[id]*worker[K]         // running
	lists   [states]list              // the other states, oldest first
	counts  [states]int

	timers  timers
	alarm   *time.Timer // wakes Run for the timers; nil unless Run is dispatching
	alarmAt moment
	budget  budget
	kinds   []string // the kinds of the objects given to AddObject

	firstFailures firstFailures[K]

	published generations // the keys that this queue has put in recentWrites
	deleted   generations // the keys whose own objects a handler has reported deleted; see mayRelease

	nextLapAt   moment // when the budget admits the next slowed lap
	checkRunsAt moment // when Run next looks for slow runs

	queuedTasks linked.List                        // of the tasks that wait only for the limit, oldest first
	taskCalls   shrink.Map[*taskCall[K], struct{}] // in progress

	origins     []origin
	nextSweep   moment
	needsReplay bool // Keys were forgotten while the queue was not running.

	started    bool          // Run has been called.
	active     bool          // Run is in progress.
	lastWorker id            // the number of the newest worker
	backlog    int           // records marked inBacklog
	idleSignal chan struct{} // closed when the queue becomes idle; nil if nobody waits

	totals       *meter.Totals // nil unless metered
	meteredSince moment

	tried map[K]bool // the keys that have finished a run; nil except in a shadow
}

// A Reconciler is the function that a queue runs. Make one with [WithReconciler].
type Reconciler[K comparable] struct {
	reconcile func(context.Context, K) error
}

// WithReconciler makes f the function that a queue runs for each key. It is called
// from as many goroutines as there are workers, but never twice at once for one key.
//
// Its context has the values of Run's, with a logger that names the queue, the key
// and the attempt. The log has the first 1 kB of a key, and 4 kB of an error.
// Writes and fetches made with it count for the key until f
// returns. Do not rely on it being cancelled then.
//
// At verbosity 0 the queue logs failures, give-ups, panics, loops, and a run that passes a minute,
// again each time that its age doubles. Each sort gets 20 lines and then one a second, with a count of
// those suppressed. A 409 Conflict is logged only once the key has failed 8 times in a row. Verbosity 2
// adds each write, with the paths that it changed and no values, and verbosity 4 every failure.
func WithReconciler[K comparable](f func(context.Context, K) error) Reconciler[K] {
	return Reconciler[K]{f}
}

// New returns a queue that collects keys at once and runs them during [Queue.Run].
// The name appears in logs and metrics. New panics, naming the option, if one is
// out of range, is given a nil function or is for another key type.
func New[K comparable](name string, r Reconciler[K], opts ...Option) *Queue[K] {
	s, c, err := configure(r, opts)
	if err != nil {
		panic(fmt.Sprintf("queue.New(%q): %v", name, err))
	}
	q := &Queue[K]{
		settings:  s,
		typed:     c,
		name:      name,
		epoch:     time.Now(),
		logs:      newFailureLogs(),
		workers:   map[id]*worker[K]{},
		published: generations{span: recently},
		deleted:   generations{span: keepDeleted},
		budget:    budget{tokens: rate.NewLimiter(s.retryRate, s.retryBurst)},
	}
	q.wake.L, q.tap = &q.mu, meter.NewTap(q.measure)
	q.records = newTable[K, record](q.recordMoved)
	for _, s := range []state{ready, throttled, slowed} {
		q.byTurn[s] = newPriorityQueue(&q.records)
	}
	return q
}

// Len returns the number of keys that are ready to run and wait only for a worker.
func (q *Queue[K]) Len() int {
	q.lockCurrent()
	defer q.mu.Unlock()
	return q.counts[ready]
}

// HasSynced reports whether Run has been called and every key added before that
// has finished one attempt, successful or not, or has been cancelled. Keys that
// only had a timer do not count. Once true, it stays true.
func (q *Queue[K]) HasSynced() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.synced()
}

func (q *Queue[K]) synced() bool { return q.started && q.backlog == 0 }

func (q *Queue[K]) leaveBacklog(r *record) {
	if r.flags&inBacklog != 0 {
		r.flags &^= inBacklog
		q.backlog--
	}
}

// WaitIdle waits until no key is ready, running, debounced or awaiting a retry, or
// returns ctx's error. A key whose loop is being slowed is debounced. Timers,
// tasks and waiting keys do not count. WaitIdle knows nothing of events that are still on
// their way to the queue. A reconciler that calls it waits for itself.
func (q *Queue[K]) WaitIdle(ctx context.Context) error {
	q.lockCurrent()
	if !q.busy() {
		q.mu.Unlock()
		return nil
	}
	if q.idleSignal == nil {
		q.idleSignal = make(chan struct{})
	}
	idleSignal := q.idleSignal
	q.mu.Unlock()

	select {
	case <-idleSignal:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *Queue[K]) busy() bool {
	return q.counts[ready]+q.counts[running]+q.counts[debounced]+q.counts[retrying]+q.counts[throttled]+q.counts[slowed] > 0
}

func (q *Queue[K]) signalIfIdle() {
	if q.idleSignal != nil && !q.busy() {
		close(q.idleSignal)
		q.idleSignal = nil
	}
}

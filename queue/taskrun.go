package queue

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/run"
)

// scheduleTask starts t.next as soon as the task's earlier call has returned and the limit allows.
func (q *Queue[K]) scheduleTask(t *task) {
	if t.next != nil && t.ctx == nil && t.queued == nil {
		t.queued = q.queuedTasks.PushBack(t)
	}
	q.startTasks()
}

// startTasks starts queued tasks, oldest first, up to the limit. A task whose term is over is not
// started, since another replica may have led in between. Its key runs again instead.
func (q *Queue[K]) startTasks() {
	for q.queuedTasks.Len() > 0 {
		t := q.queuedTasks.Front().Value.(*task)
		f, over := t.next, t.term.over()
		if !over && q.taskLimit > 0 && q.taskCalls.Len() >= q.taskLimit {
			return
		}
		q.queuedTasks.Remove(t.queued)
		t.next, t.queued = nil, nil
		if over {
			q.wakeForTask(t)
			continue
		}
		t.ctx, t.cancel = context.WithCancel(t.term.tasks)
		t.started = q.now()
		t.term.goroutines++
		call := &taskCall[K]{Context: t.ctx, q: q, key: q.records.at(t.owner.id).key, task: t, term: t.term}
		q.taskCalls.Set(call, struct{}{})
		go call.run(f)
	}
}

// A taskCall is one call of a task's function, and the context that the function is given.
type taskCall[K comparable] struct {
	context.Context
	q    *Queue[K]
	key  K
	task *task
	term *term
}

func (c *taskCall[K]) Value(key any) any {
	if key == (run.RecordKey{}) { // Run may itself have been called in a run.
		return nil
	}
	value := c.Context.Value(key)
	if logger, ok := value.(klog.Logger); ok {
		return logger.WithValues("queue", c.q.name, "key", shortText(c.key), "task", c.task.name)
	}
	return value
}

func (c *taskCall[K]) run(f taskFunc) {
	var result taskResult
	defer func() { c.finish(result) }()
	c.q.protect(c, c.key, func() { result.value, result.err = f(c) }, func(fault error) { result.err = fault })
}

// finish keeps the call's result if it is still wanted, and starts what waited for the call.
func (c *taskCall[K]) finish(result taskResult) {
	q, t := c.q, c.task
	var failure string
	failed := Failed(result.err)
	if failed {
		failure = shortText(result.err)
	}
	q.mu.Lock()
	defer q.mu.Unlock()

	// A write may be refused for a lost Lease just before the context ends for that reason.
	if c.Err() == nil && !c.term.over() {
		t.result, t.lastError = &result, failure
		if failed {
			t.failures++
		} else {
			t.failures = 0
		}
	}
	if q.now().sub(t.started) >= q.loopDelay && t.next == nil {
		t.lap = lap{} // A slow task cannot make a hot loop, so it starts a new chain as a timer does.
	}
	t.cancel()
	t.ctx, t.cancel = nil, nil
	q.taskCalls.Delete(c)

	if t.next == nil && (t.inputs != nil || t.awaited) {
		q.wakeForTask(t)
	}
	if t.inputs == nil {
		t.owner.deleteUnusedTasks()
	}
	if d := t.owner; d.tasks == nil && q.record(d.id).state == idle {
		q.leave(d.id)
		q.place(d.id, idle, d.group) // This removes a record that was kept only for the task.
	}
	q.scheduleTask(t)
	c.term.release()
}

// wakeForTask runs the key of a task that has returned, or that a stop has kept from starting.
//
// A failure leaves the key's backoff alone. Otherwise two failing tasks of one key would take turns
// to wake it, and neither would ever back off.
func (q *Queue[K]) wakeForTask(t *task) {
	switch r := q.record(t.owner.id); {
	case r.state == running:
		t.wakesKey = true
	case !t.failed() || r.flags&byRetry == 0:
		q.request(t.owner.id, t.owner.group, t.request())
	}
}

// noteReturnedTasks is wakeForTask for the tasks that returned during the run that is ending.
func (q *Queue[K]) noteReturnedTasks(w *worker[K], d *detail, next state) {
	for _, t := range d.tasks {
		if t.wakesKey && (!t.failed() || next != retrying) {
			w.duringRun.note(t.request(), q.debounceClock())
		}
		t.wakesKey = false
	}
	d.deleteUnusedTasks()
}

func (t *task) failed() bool { return t.result != nil && t.failures > 0 }

func (t *task) request() *request {
	return &request{priority: Normal, cause: cause{source: taskReturned, kind: t.name}, known: lapEntry{lap: t.lap}}
}

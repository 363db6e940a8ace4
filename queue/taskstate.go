package queue

import (
	linked "container/list"
	"context"
	"slices"
	"strings"
	"time"
)

// A task is what the queue knows of one name that a key's runs have given to Task. The queue's lock
// guards it. A key's record is kept while it has a task, and a task is kept while a call of its
// function is in progress, which is why two calls for one key and name never overlap.
type task struct {
	owner *detail
	name  string

	// inputs is nil if the task is no longer wanted, and is kept only until its call returns.
	inputs any
	scopes []string
	asked  bool // The key's latest run has asked for the task.

	// next is the function that waits to start, for the call before it to return or for the limit.
	// It may start only in the term of the run that gave it.
	next   taskFunc
	term   *term
	lap    lap             // that the task leads to when it returns
	queued *linked.Element // its place in Queue.queuedTasks, or nil

	// ctx is the context of the call in progress, or nil if there is none.
	ctx     context.Context
	cancel  context.CancelFunc
	started moment

	result    *taskResult // of the call for the present inputs; an error is removed once it is returned
	failures  int32       // of the calls for the present inputs
	lastError string

	awaited  bool // EndTasks has ended the task, so the key is to run when the call returns.
	wakesKey bool // The call returned during a run of the key, which has not seen its result.
}

func (d *detail) ensureTask(name string) *task {
	i, found := slices.BinarySearchFunc(d.tasks, name, func(t *task, name string) int { return strings.Compare(t.name, name) })
	if !found {
		d.tasks = slices.Insert(d.tasks, i, &task{owner: d, name: name})
	}
	return d.tasks[i]
}

// unfinished reports whether the task is yet to wake its key.
func (t *task) unfinished() bool {
	return t.wakesKey || t.next != nil || t.ctx != nil && (t.inputs != nil || t.awaited)
}

// resetTask ends t's call, and forgets all that belongs to its inputs.
func (q *Queue[K]) resetTask(t *task) {
	if t.cancel != nil {
		t.cancel()
	}
	if t.queued != nil {
		q.queuedTasks.Remove(t.queued)
	}
	*t = task{owner: t.owner, name: t.name, scopes: t.scopes, ctx: t.ctx, cancel: t.cancel, started: t.started}
}

// dropTasks ends those of a key's tasks that selected picks.
func (q *Queue[K]) dropTasks(d *detail, selected func(*task) bool) {
	for _, t := range d.tasks {
		if selected(t) {
			q.resetTask(t)
		}
	}
	d.deleteUnusedTasks()
}

func everyTask(*task) bool     { return true }
func unaskedTask(t *task) bool { return !t.asked }

// deleteUnusedTasks forgets the tasks that no run wants, and that have nothing left to do.
func (d *detail) deleteUnusedTasks() {
	d.tasks = slices.DeleteFunc(d.tasks, func(t *task) bool { return t.inputs == nil && t.ctx == nil && !t.wakesKey })
	if len(d.tasks) == 0 {
		d.tasks = nil
	}
}

// EndTasks implements run.Record.
func (a *attempt[K]) EndTasks(scope string) (stopping []string) {
	w, q := a.worker, a.worker.q
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.attempt != a || q.record(w.record).detail == nil {
		return nil
	}
	d := q.record(w.record).detail
	defer d.deleteUnusedTasks()
	for _, t := range d.tasks {
		if !slices.Contains(t.scopes, scope) {
			continue
		}
		if q.resetTask(t); t.ctx != nil {
			t.awaited = !w.duringRun.cancelled
			stopping = append(stopping, t.name)
		}
	}
	return stopping
}

// A TaskStatus describes one [Task] of a key.
type TaskStatus struct {
	Name string `json:"name"`
	// State is "queued" behind [WithTaskLimit], "running", "stopping" if its context has ended,
	// "done", or "stopped" if it starts again when a run next asks for it.
	State string `json:"state"`
	// Started is when the call in progress began.
	Started time.Time `json:"started,omitzero"`
	// Failures counts the failed calls with the present inputs, and LastError is the last of them.
	Failures  int    `json:"failures,omitempty"`
	LastError string `json:"lastError,omitempty"`
}

// taskStatuses describes the first of a key's tasks, by name.
func (q *Queue[K]) taskStatuses(d *detail) (statuses []TaskStatus) {
	for _, t := range d.tasks[:min(len(d.tasks), maxListed)] {
		s := TaskStatus{Name: clip(t.name), State: t.state(), Failures: int(t.failures), LastError: t.lastError}
		if t.ctx != nil {
			s.Started = q.timeOf(t.started)
		}
		statuses = append(statuses, s)
	}
	return statuses
}

func (t *task) state() string {
	switch {
	case t.ctx != nil && t.ctx.Err() != nil:
		return "stopping"
	case t.ctx != nil:
		return "running"
	case t.next != nil:
		return "queued"
	case t.result != nil && t.result.err == nil:
		return "done"
	}
	return "stopped"
}

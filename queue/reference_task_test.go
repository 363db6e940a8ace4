package queue_test

import (
	"fmt"
	"slices"

	"github.com/reconq/reconq/queue"
)

// This file is the reference's rules for tasks.

type refTask struct {
	key    *refKey
	inputs int // zero if no run wants the task
	asked  bool
	due    bool // A call is to start.
	lap    int

	inCall, cancelled bool
	started           int

	result   string // what the next run that asks is given, or "" if there is none yet
	failures int
	wakes    bool // It returned during the key's run.
}

func taskResultOf(inputs int) string { return fmt.Sprint("result for ", inputs) }

func (t *refTask) drop() {
	*t = refTask{key: t.key, inCall: t.inCall, cancelled: t.inCall, started: t.started}
}

func (t *refTask) known() bool      { return t.inputs != 0 || t.inCall }
func (t *refTask) unfinished() bool { return t.wakes || t.due || t.inCall && t.inputs != 0 }
func (t *refTask) failed() bool     { return t.result == errFailed.Error() }

// refTasks are the tasks of all keys.
type refTasks struct {
	limit   int
	calls   int
	line    []*refTask
	stopped bool
	wake    func(*refKey, change)
}

// ask returns what Task is to give: a result, an error's text, or "" for a Waiting.
func (ts *refTasks) ask(t *refTask, inputs, now int) string {
	k := t.key
	if k.cancelled {
		return ""
	}
	if t.inputs != inputs {
		t.drop()
		ts.start(now)
	}
	t.inputs, t.asked, t.wakes = inputs, true, false
	result := t.result
	switch {
	case t.failed():
		t.result, k.taskFailures = "", max(k.taskFailures, t.failures)
	case result == "" && (!t.inCall || t.cancelled):
		t.due, t.lap, k.startedTask = true, k.chain.lap(len(k.wrote) > 0)+1, true
		ts.enqueue(t, now)
	}
	return result
}

func (ts *refTasks) enqueue(t *refTask, now int) {
	if t.due && !t.inCall && !slices.Contains(ts.line, t) {
		ts.line = append(ts.line, t)
	}
	ts.start(now)
}

func (ts *refTasks) start(now int) {
	ts.line = slices.DeleteFunc(ts.line, func(t *refTask) bool { return !t.due })
	for len(ts.line) > 0 && (ts.stopped || ts.limit == 0 || ts.calls < ts.limit) {
		t := ts.line[0]
		ts.line, t.due = ts.line[1:], false
		if ts.stopped {
			ts.wakeKey(t, now)
		} else {
			t.inCall, t.started = true, now
			ts.calls++
		}
	}
}

// returned ends a call.
func (ts *refTasks) returned(t *refTask, fails bool, now int) {
	switch {
	case t.cancelled || ts.stopped:
	case fails:
		t.result, t.failures = errFailed.Error(), t.failures+1
	default:
		t.result, t.failures = taskResultOf(t.inputs), 0
	}
	t.inCall, t.cancelled = false, false
	ts.calls--
	if !t.due && now-t.started >= t.key.rules.loopDelay {
		t.lap = 0
	}
	if !t.due && t.inputs != 0 {
		ts.wakeKey(t, now)
	}
	ts.enqueue(t, now)
}

func (ts *refTasks) wakeKey(t *refTask, now int) {
	if k := t.key; k.running {
		t.wakes = true
	} else if !t.failed() || !k.wanted || !k.retry {
		ts.wake(k, t.change(now))
	}
}

func (t *refTask) change(now int) change { return change{priority: queue.Normal, lap: t.lap, at: now} }

package queue

import (
	"time"

	"github.com/reconq/reconq/internal/meter"
)

// An abandoned key is remembered so that its own writes do not revive it, and so
// that a Snapshot can show it.
const (
	keepAbandoned = 10 * time.Minute
	maxAbandoned  = 5000
)

// finish ends w's run.
func (q *Queue[K]) finish(w *worker[K], now moment) {
	r, during := q.record(w.record), &w.duringRun
	q.meterRun(w.result.outcome, now.sub(r.since))
	q.noteTried(w)
	q.leave(w.record)
	if r.detail == nil && w.result.err == nil && w.result.outcome == meter.Success && !during.added && len(during.wrote) == 0 && q.minInterval == 0 {
		q.leaveBacklog(r) // Most runs leave nothing to remember.
		q.records.remove(w.record)
	} else {
		q.placeAfterRun(w, r, now)
	}
	w.attempt, w.result.err = nil, nil
	during.reset()
}

// placeAfterRun places w's key according to its result and to what happened during the run.
func (q *Queue[K]) placeAfterRun(w *worker[K], r *record, now moment) {
	i, during := w.record, &w.duringRun
	if q.minInterval > 0 {
		r.ensureDetail().notBefore = now.add(q.minInterval)
	}

	next, l := idle, lap{}
	if during.cancelled {
		r.clearHistory()
	} else {
		l = q.finishLap(w, r, now)
		next = q.applyResult(w, r, now)
	}
	if next.pending() && w.wake.lap.count > 0 && w.attempt.taskFailures.Load() == 0 {
		// The next attempt takes this one's place in its chain, or conflicts would hide a fight.
		r.ensureChain().wake = w.wake
	}
	if next != ready {
		q.leaveBacklog(r)
	}
	if w.result.again && !during.cancelled && !next.pending() {
		r.resetForNewRun(next, q.applyWake(r, next, wake{lap: l.next()}, Normal, now))
		r.flags |= byTimer
		r.detail.waitEnds = 0
		next = ready
	}
	if r.detail != nil && r.detail.tasks != nil {
		q.noteReturnedTasks(w, r.detail, next)
	}
	if during.added {
		next = q.applyAdds(r, during, next, now)
	}
	q.place(i, next, w.group)
	if next == ready {
		q.meterAdd(r)
	}
	if q.counts[abandoned] > maxAbandoned {
		q.expire(q.record(q.lists[abandoned].head).detail)
	}
}

// applyAdds returns the state for a key that was bound for next, after the adds during its run.
func (q *Queue[K]) applyAdds(r *record, during *duringRun, next state, now moment) state {
	woken, ok := during.wake(r, now)
	if !ok {
		return next
	}
	r.resetForNewRun(next, q.applyWake(r, next, woken, during.priority, now))
	for _, c := range during.causes {
		q.addCause(r, &c)
	}
	q.debounce(r, running, during.first, during.last)
	return ready
}

// applyResult enters a result in its key's record, and returns the state that it calls for.
func (q *Queue[K]) applyResult(w *worker[K], r *record, now moment) state {
	res := &w.result
	succeeded := res.outcome == meter.Success
	if succeeded {
		r.clearHistory()
		if r.detail == nil && res.err == nil {
			return idle
		}
	}

	d := r.ensureDetail()
	d.own = d.own.with(w.duringRun.wrote, succeeded)
	// A run that fails or waits may only have stopped short of its tasks, so they go on. But the
	// runs for a deleted object may never succeed.
	if succeeded || w.afterDeletion {
		q.dropTasks(d, unaskedTask)
	}

	switch res.outcome {
	case meter.Success:
		d.dropUnusedTopics()
		d.requeueAfter(res.delay, now)
		return idle

	case meter.Waiting:
		own := d.own
		r.clearHistory()
		d.own, d.wait = own, &Wait{Reason: res.waitReason, Message: res.text}
		d.dropUnusedTopics()
		if d.requeueAfter(res.delay, now); !d.awaitsSomething() {
			d.requeueAfter(q.backoffLimit, now)
		}
		return waiting

	case meter.Interrupted:
		if r.flags&byRetry != 0 {
			return retrying // at once, but within the budget
		}
		return ready

	case meter.Permanent, meter.GaveUp:
		// Objects that the key fetched long ago may keep waking it, so the 10 minutes for which
		// it stays subscribed to them count from its first give-up.
		if d.gaveUp = min(d.gaveUp, now); d.gaveUp.add(keepAbandoned) <= now {
			d.dropUnusedTopics()
		}
		q.dropTasks(d, everyTask)
		d.attempts, d.failures, d.lastError = w.attempt.count(), 0, res.text
		d.waitEnds = now.add(keepAbandoned)
		d.requeueAfter(res.delay, now) // A RequeueAfter may be joined to a Permanent.
		r.flags &^= byRetry
		return abandoned

	default:
		d.attempts, d.failures, d.lastError = w.attempt.count(), w.failures, res.text
		if res.uncounted == res.failures {
			d.attempts--
		}
		d.waitEnds = now.add(res.delay)
		r.flags |= byRetry
		q.meterRetry()
		return retrying
	}
}

func (d *detail) requeueAfter(delay time.Duration, now moment) {
	if delay != noDelay {
		d.requeue = min(d.requeue, now.add(delay))
	}
}

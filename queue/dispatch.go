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

// dispatch ends w's run, if it has one, and waits to start its next, in one hold of
// the lock. It returns false, and retires w, once the term is over. Every run starts
// here.
func (q *Queue[K]) dispatch(w *worker[K]) bool {
	next := w.newAttempt()
	now := q.now()
	q.mu.Lock()
	defer q.mu.Unlock()

	if w.attempt != nil {
		q.finish(w, now)
		q.signalIfIdle()
	}
	for !w.term.over() {
		if q.counts[ready] > 0 {
			q.start(w, next, now)
			return true
		}
		q.wake.Wait()
		now = q.now()
	}
	q.retire(w)
	return false
}

// start gives w the key whose turn it is.
func (q *Queue[K]) start(w *worker[K], a *attempt[K], now moment) {
	i, group := q.ready.next()
	q.leave(i)
	r := q.record(i)
	q.meterWait(r, now)
	r.state, r.holder, r.since = running, w.number, now
	q.counts[running]++

	a.key, a.number = q.records.at(i).key, 1
	w.attempt, w.record, w.group, w.failures = a, i, group, r.nextFailures()
	d := r.detail
	if d == nil {
		return
	}
	if r.marks&byRetry != 0 {
		q.spendRetry()
	} else {
		d.attempts = 0
	}
	if d.timer <= now {
		r.marks |= byTimer
	}
	d.timer, d.waitEnds = never, 0
	a.number = d.attempts + 1
}

// finish places w's key according to its result and to what happened meanwhile.
func (q *Queue[K]) finish(w *worker[K], now moment) {
	i, m := w.record, &w.meanwhile
	r := q.record(i)
	q.meterRun(w.result.outcome, now.sub(r.since))
	q.leave(i)
	if q.minInterval > 0 {
		r.more().notBefore = now.add(q.minInterval)
	}

	next := idle
	if m.cancelled {
		r.forget()
	} else {
		next = q.account(r, &w.result, m.wrote, now)
	}
	if next != ready {
		q.leaveBacklog(r)
	}
	if m.added && m.changed(r) {
		r.renew(next, m.priority)
		for _, c := range m.causes {
			q.addCause(r, &c)
		}
		q.debounce(r, running, m.first, m.last)
		next = ready
	}
	q.place(i, next, w.group)
	if next == ready {
		q.meterAdd(r)
	}
	if q.counts[abandoned] > maxAbandoned {
		q.expire(q.record(q.lists[abandoned].head).detail)
	}
	w.attempt, w.result.err = nil, nil
	m.reset()
}

// account enters a result in its key's record, and returns the state that it calls for.
func (q *Queue[K]) account(r *record, res *result, wrote []version, now moment) state {
	if res.outcome == meter.Success && res.delay == noDelay {
		r.forget()
		if r.detail != nil {
			r.detail.unsubscribe(staleTopics)
		}
		return idle
	}

	d := r.more()
	if len(wrote) > 0 {
		d.own = d.own.with(wrote)
	}
	switch res.outcome {
	case meter.Success:
		r.clearCauses()
		d.unsubscribe(staleTopics)
		d.attempts, d.failures, d.lastError = 0, 0, ""
		d.timer = min(d.timer, now.add(res.delay))
		return scheduled

	case meter.Interrupted:
		d.unsubscribe(noTopic)
		if r.marks&byRetry != 0 {
			return retrying // at once, but within the budget
		}
		return ready

	case meter.Permanent, meter.GaveUp:
		d.unsubscribe(noTopic)
		d.attempts, d.failures, d.lastError = d.attempts+1, 0, res.text
		d.waitEnds = now.add(keepAbandoned)
		if res.delay != noDelay { // a RequeueAfter, joined to a Permanent
			d.timer = min(d.timer, now.add(res.delay))
		}
		r.marks &^= byRetry
		return abandoned

	default:
		d.unsubscribe(noTopic)
		d.attempts, d.failures, d.lastError = d.attempts+1, r.nextFailures(), res.text
		d.waitEnds = now.add(res.delay)
		r.marks |= byRetry
		q.meterRetry()
		return retrying
	}
}

package queue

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
	i, group := q.byTurn[ready].next()
	q.leave(i)
	r := q.record(i)
	q.meterWait(r, now)
	waited := now.sub(r.since)
	r.state, r.holder, r.since = running, w.number, now
	w.afterDeletion = r.flags&objectDeleted != 0
	r.flags &^= forgettable | objectDeleted
	q.counts[running]++

	a.key, a.number = q.records.at(i).key, 1
	w.attempt, w.record, w.group, w.failures = a, i, group, r.nextFailures()
	w.wake, w.reportAge = wake{}, slowRun
	q.watchRun(now.add(slowRun))
	if r.detail != nil {
		q.startFromDetail(w, r, now)
	}
	if q.trace != nil {
		w.span = &span[K]{rawStatus: q.rawStatus(i, now), waited: max(waited, 0)}
	}
}

// startFromDetail is the part of start for a key that has a detail.
func (q *Queue[K]) startFromDetail(w *worker[K], r *record, now moment) {
	a, d := w.attempt, r.detail
	if r.flags&byRetry != 0 {
		q.spendRetry()
	} else {
		d.attempts = 0
	}
	a.number = increment(d.attempts)
	if d.nextTimer() <= now {
		r.flags |= byTimer
	}
	if d.timer <= now {
		d.timer = never
	}
	d.requeue, d.waitEnds = never, 0
	d.wait = nil
	d.dependencies.releaseAll()
	for _, t := range d.tasks {
		t.asked = false
	}
	if d.chain != nil {
		q.startLap(w, d.chain)
	}
}

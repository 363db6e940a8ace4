package queue

// debounceClock returns the time if the queue debounces. Otherwise it returns zero, which spares
// each add a read of the clock.
func (q *Queue[K]) debounceClock() moment {
	if q.debounceQuiet == 0 {
		return 0
	}
	return q.now()
}

// debounce sets how long a key waits for quiet, after adds that came from first to
// last. was is the key's state before those adds. A backoff that the key was in ends.
func (q *Queue[K]) debounce(r *record, was state, first, last moment) {
	if q.debounceQuiet == 0 {
		if r.detail != nil {
			r.detail.waitEnds = 0
		}
		return
	}
	d := r.ensureDetail()
	if was != debounced || d.waitEnds == 0 {
		d.firstAdd = first
	}
	d.waitEnds = min(last.add(q.debounceQuiet), d.firstAdd.add(q.debounceLimit))
}

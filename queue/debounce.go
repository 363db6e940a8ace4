package queue

// debounceClock is now, or zero if there is no debounce to read the clock for.
func (q *Queue[K]) debounceClock() moment {
	if q.debounceQuiet == 0 {
		return 0
	}
	return q.now()
}

// debounce sets how long a key that was in the given state waits for quiet, after
// adds from first to last. Any other wait is over.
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

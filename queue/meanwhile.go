package queue

import "slices"

// meanwhile is what happens to a key while it runs. It is judged when the run
// ends, because the event for a write can arrive before the write has returned.
type meanwhile struct {
	wrote     []write
	cancelled bool

	// The adds, since the start of the run or the last Cancel.
	added       bool
	foreign     bool       // One of them certainly has nothing to do with the key's writes.
	seen        []sighting // of the others
	causes      []cause
	priority    Priority
	first, last moment
}

// A sighting is the change behind a request. It is zero for a plain Add.
type sighting struct {
	object
	version version
}

func (m *meanwhile) note(req *request, now moment) {
	if !m.added {
		m.added, m.priority, m.first = true, Low, now
	}
	m.priority, m.last = max(m.priority, req.priority), now
	m.causes = appendCause(m.causes, req.cause)
	if req.endsOwnWrites() {
		for i := range m.wrote {
			m.wrote[i].version = 0
		}
	}
	switch {
	case req.cause.source == plainAdd, len(m.seen) == maxVersions:
		m.foreign = true
	case !slices.Contains(m.seen, req.sighting()):
		m.seen = append(m.seen, req.sighting())
	}
}

// wakes sums up the adds, leaving out the own writes that r ignores.
func (m *meanwhile) wakes(r *record) (all wakes) {
	if m.foreign {
		all = wokenByOther
	}
	for _, s := range m.seen {
		if !r.owns(s.version) {
			all |= r.streak().classify(s)
		}
	}
	return all
}

func (m *meanwhile) cancel() {
	m.reset()
	m.cancelled = true
}

// reset empties m, but keeps its memory for the worker's next run.
func (m *meanwhile) reset() {
	m.cancelled, m.added, m.foreign = false, false, false
	m.wrote, m.seen, m.causes = m.wrote[:0], m.seen[:0], m.causes[:0]
}

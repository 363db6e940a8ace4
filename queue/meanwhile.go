package queue

import "slices"

// meanwhile is what happens to a key while it runs. It is judged when the run
// ends, because the event for a write can arrive before the write has returned.
type meanwhile struct {
	wrote     []version
	cancelled bool

	// The adds, since the start of the run or the last Cancel.
	added       bool
	foreign     bool      // one of them is certainly not the key's own write
	seen        []version // of the others
	causes      []cause
	priority    Priority
	first, last moment
}

func (m *meanwhile) note(req *request, now moment) {
	if !m.added {
		m.added, m.priority, m.first = true, Low, now
	}
	m.priority, m.last = max(m.priority, req.priority), now
	m.causes = appendCause(m.causes, req.cause)
	if req.endsOwnWrites() {
		m.wrote = m.wrote[:0]
	}
	switch {
	case m.foreign, slices.Contains(m.seen, req.version):
	case req.version == 0, len(m.seen) == maxVersions:
		m.foreign = true
	default:
		m.seen = append(m.seen, req.version)
	}
}

// changed reports whether any add was for something other than r's own writes.
func (m *meanwhile) changed(r *record) bool {
	return m.foreign || slices.ContainsFunc(m.seen, func(v version) bool { return !r.owns(v) })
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

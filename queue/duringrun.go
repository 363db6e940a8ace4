package queue

import (
	"slices"
	"sync"
)

// duringRun is what happens to a key while it runs. It is judged when the run
// ends, because the event for a write can arrive before the write has returned.
type duringRun struct {
	wrote     []write
	locals    *sync.Map // nil until the run asks for it
	cancelled bool

	// The adds, since the start of the run or the last Cancel.
	added       bool
	foreign     bool     // One of them certainly has nothing to do with the key's writes.
	seen        []change // of the others
	causes      []cause
	priority    Priority
	first, last moment
}

// A sighting is the change behind a request. It is zero for a plain Add.
type change struct {
	object
	version version
}

func (m *duringRun) note(req *request, now moment) {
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
	case req.cause.source == plainAdd, req.cause.source == taskReturned, len(m.seen) == maxVersions:
		m.foreign = true
	case !slices.Contains(m.seen, req.change()):
		m.seen = append(m.seen, req.change())
	}
}

// wakes sums up the adds, leaving out the own writes that r ignores.
func (m *duringRun) wakes(r *record) (all wakes) {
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

func (m *duringRun) cancel() {
	locals := m.locals
	m.reset()
	m.locals, m.cancelled = locals, true
}

// reset empties m, but keeps its memory for the worker's next run.
func (m *duringRun) reset() {
	m.locals, m.cancelled, m.added, m.foreign = nil, false, false, false
	m.wrote, m.seen, m.causes = m.wrote[:0], m.seen[:0], m.causes[:0]
}

package queue

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// duringRun is what happens to a key while it runs. The queue weighs it only when the run ends,
// because the event for a write can arrive before the write has returned.
type duringRun struct {
	locals    *sync.Map // nil until the run asks for it
	cancelled bool

	// What the run has done.
	wrote         []write
	wroteAnswered bool // It has written one of the objects in its wake's answers.
	startedTask   bool

	// The requests since the start of the run, or since the last Cancel.
	added       bool
	changes     map[change]lap // those that may be the key's own writes, with their laps if known
	hasOthers   bool
	others      lap // the lowest lap of the other requests
	causes      []cause
	priority    Priority
	first, last moment
}

// A change is as much as a request says of the change to an object that caused it.
type change struct {
	name    types.NamespacedName
	uid     types.UID
	version version
}

// spareChanges is by how many the changes that a run remembers may outnumber its writes. Past
// that, a change counts as someone else's, so that a long run on a busy object needs no more memory.
const spareChanges = 1024

func (m *duringRun) note(req *request, now moment) {
	if !m.added {
		m.added, m.priority, m.first = true, Low, now
	}
	m.priority, m.last = max(m.priority, req.priority), now
	m.causes = appendCause(m.causes, req.cause)
	if req.endsOwnWrites() {
		for i := range m.wrote {
			m.wrote[i].own = false
		}
	}

	if !req.isChange() || len(m.changes) >= len(m.wrote)+spareChanges {
		if !m.hasOthers {
			m.hasOthers, m.others = true, req.known.lap
		}
		m.others = lower(m.others, req.known.lap)
		return
	}
	if m.changes == nil {
		m.changes = map[change]lap{}
	}
	var known lap
	if !req.known.inFlight { // By the end of the run, more will be known of that write.
		known = req.known.lap
	}
	m.changes[req.change()] = known
}

// wake sums up the requests. It leaves out the own writes that r ignores, and ok is false if none is left.
func (m *duringRun) wake(r *record, now moment) (all wake, ok bool) {
	all.lap, ok = m.others, m.hasOthers
	for c, onArrival := range m.changes {
		if r.owns(c.version) {
			continue
		}
		known := recentWrites.lookup(c.uid, c.version)
		if known.count == 0 {
			known.lap = onArrival
		}
		if w := r.chain().wakeFor(c, known.lap, now); ok {
			all.merge(w)
		} else {
			all, ok = w, true
		}
	}
	return all, ok
}

func (m *duringRun) cancel() {
	locals := m.locals
	m.reset()
	m.locals, m.cancelled = locals, true
}

// reset empties m. It keeps a little memory for the worker's next run, but not that of a large run.
func (m *duringRun) reset() {
	const kept = 64
	m.locals, m.cancelled, m.startedTask = nil, false, false
	if len(m.wrote) == 0 && !m.added {
		return
	}
	if len(m.wrote) > kept || len(m.changes) > kept {
		m.wrote, m.changes = nil, nil
	}
	clear(m.wrote)
	clear(m.changes)
	*m = duringRun{wrote: m.wrote[:0], changes: m.changes, causes: m.causes[:0]}
}

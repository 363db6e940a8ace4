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

func (d *duringRun) note(req *request, now moment) {
	if !d.added {
		d.added, d.priority, d.first = true, Low, now
	}
	d.priority, d.last = max(d.priority, req.priority), now
	d.causes = appendCause(d.causes, req.cause)
	if req.endsOwnWrites() {
		for i := range d.wrote {
			d.wrote[i].own = false
		}
	}

	if !req.isChange() || len(d.changes) >= len(d.wrote)+spareChanges {
		if !d.hasOthers {
			d.hasOthers, d.others = true, req.known.lap
		}
		d.others = lower(d.others, req.known.lap)
		return
	}
	if d.changes == nil {
		d.changes = map[change]lap{}
	}
	var known lap
	if !req.known.inFlight { // By the end of the run, more will be known of that write.
		known = req.known.lap
	}
	d.changes[req.change()] = known
}

// wake sums up the requests. It leaves out the own writes that r ignores, and ok is false if none is left.
func (d *duringRun) wake(r *record, now moment) (all wake, ok bool) {
	all.lap, ok = d.others, d.hasOthers
	for c, onArrival := range d.changes {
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

func (d *duringRun) cancel() {
	locals := d.locals
	d.reset()
	d.locals, d.cancelled = locals, true
}

// reset empties d. It keeps a little memory for the worker's next run, but not that of a large run.
func (d *duringRun) reset() {
	const kept = 64
	d.locals, d.cancelled, d.startedTask = nil, false, false
	if len(d.wrote) == 0 && !d.added {
		return
	}
	if len(d.wrote) > kept || len(d.changes) > kept {
		d.wrote, d.changes = nil, nil
	}
	clear(d.wrote)
	clear(d.changes)
	*d = duringRun{wrote: d.wrote[:0], changes: d.changes, causes: d.causes[:0]}
}

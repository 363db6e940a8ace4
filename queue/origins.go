package queue

import (
	"slices"

	"github.com/reconq/reconq/internal/event"
)

// An origin is a replayable handler that has queued keys. Its methods take the locks of a cache,
// so the queue calls them only while it does not hold its own lock.
type origin struct {
	event.Origin
	coverage coverage
	kind     string // of the objects that it gave to AddObject
}

// A coverage says for which of its informer's objects a handler calls AddObject.
type coverage uint8

const (
	noObjects      coverage = iota
	someObjects             // The handler is Filtered.
	unknownObjects          // The handler calls AddObject from the user's function, which may leave objects out.
	allObjects
)

// coverageOf returns the coverage of the handler that has called AddObject.
func coverageOf(facts event.Facts) coverage {
	switch {
	case len(facts.Origins) != 1:
		return noObjects
	case facts.Partial:
		return someObjects
	case facts.Direct:
		return allObjects
	}
	return unknownObjects
}

// noteOrigins records the handlers behind a request, and reports whether that changed anything.
// It replaces q.origins and never writes to the old slice, which others read without the lock.
func (q *Queue[K]) noteOrigins(req *request) (changed bool) {
	for _, handler := range req.origins {
		noted := origin{Origin: handler, coverage: req.coverage, kind: req.cause.kind}
		switch i := slices.IndexFunc(q.origins, func(o origin) bool { return o.Origin == handler }); {
		case i < 0:
			q.origins, changed = append(slices.Clip(q.origins), noted), true
		case req.coverage > q.origins[i].coverage:
			q.origins, changed = slices.Clone(q.origins), true
			q.origins[i] = noted
		}
	}
	return changed
}

// liveOrigins returns the handlers that have not been removed from their informers, and forgets
// the others. The caller does not hold the lock.
func (q *Queue[K]) liveOrigins() []origin {
	q.mu.Lock()
	origins := q.origins
	q.mu.Unlock()

	removed := map[event.Origin]bool{}
	for _, o := range origins {
		removed[o.Origin] = o.Removed()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.origins = slices.DeleteFunc(slices.Clone(q.origins), func(o origin) bool { return removed[o.Origin] })
	return q.origins
}

// Filtered implements run.Record.
func (a *attempt[K]) Filtered(kind string) bool {
	widest := noObjects
	for _, o := range a.worker.q.liveOrigins() {
		if o.kind == kind {
			widest = max(widest, o.coverage)
		}
	}
	return widest == someObjects
}

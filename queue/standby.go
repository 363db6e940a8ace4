package queue

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/reconq/reconq/internal/event"
)

// A queue that is not running, as on a standby, would collect the name of every object that
// ever existed. So it forgets the old keys that came from replayable handlers, and has those
// replay their caches before it next runs.
const (
	keepOnStandby = 10 * time.Minute
	sweepInterval = time.Minute
)

// origins are the replayable handlers that have queued keys. The value says whether one has
// queued an object's own key.
type origins map[event.Origin]bool

func (o origins) note(req *request) {
	feedsOwn, known := o[req.origin]
	if !known {
		maps.DeleteFunc(o, func(origin event.Origin, _ bool) bool { return origin.Removed() })
	}
	if own := req.cause.source == ownEvent; !known || own && !feedsOwn {
		o[req.origin] = own
	}
}

// noteOrigin marks a key as forgettable while only replayable handlers have asked for it.
func (q *Queue[K]) noteOrigin(r *record, req *request) {
	if req.origin == nil {
		r.marks &^= forgettable
		return
	}
	q.origins.note(req)
	if !q.active && (r.state == unplaced || r.marks&forgettable != 0) {
		r.marks |= forgettable
		r.since = q.now()
	}
}

// sweep forgets old keys, unless the queue is running or has just done so. Every id that the
// caller holds is stale afterwards.
func (q *Queue[K]) sweep() {
	if q.active || len(q.origins) == 0 {
		return
	}
	now := q.now()
	if now < q.nextSweep {
		return
	}
	q.nextSweep = now.add(sweepInterval)
	for i := q.records.last; i > 0; i = min(i-1, q.records.last) {
		if r := q.record(i); r.marks&forgettable != 0 && r.since.add(keepOnStandby) <= now {
			q.leave(i)
			q.leaveBacklog(r)
			q.records.remove(i)
			q.needsReplay = true
		}
	}
	q.signalIfIdle()
}

// replay makes up for the keys that sweep has forgotten, unless ctx ends first.
func (q *Queue[K]) replay(ctx context.Context) {
	q.mu.Lock()
	var pending []event.Origin
	if q.needsReplay {
		pending = slices.Collect(maps.Keys(q.origins))
	}
	q.mu.Unlock()

	for _, origin := range pending {
		origin.Replay(ctx)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.needsReplay = q.needsReplay && ctx.Err() != nil
}

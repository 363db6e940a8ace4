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

// origins are the replayable handlers that have queued keys.
type origins map[event.Origin]feed

// A feed says for which of its informer's objects a handler calls AddObject.
type feed uint8

const (
	feedsNone feed = iota
	feedsSome      // It is Filtered.
	feedsAll
)

func (o origins) note(origin event.Origin, f feed) {
	was, known := o[origin]
	if !known {
		maps.DeleteFunc(o, func(other event.Origin, _ feed) bool { return other.Removed() })
	}
	if !known || f > was {
		o[origin] = f
	}
}

// noteOrigin marks a key as forgettable while only replayable handlers have asked for it, and
// only while the queue was not running.
func (q *Queue[K]) noteOrigin(r *record, req *request) {
	for _, origin := range req.origins {
		q.origins.note(origin, req.feed)
	}
	if len(req.origins) == 0 || q.active {
		r.marks &^= forgettable
	} else if r.state == unplaced || r.marks&forgettable != 0 {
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

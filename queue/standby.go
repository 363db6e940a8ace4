package queue

import (
	"context"
	"time"
)

// A queue that is not running, as on a standby, would collect the name of every object that
// ever existed. So it forgets the old keys that came from replayable handlers, and has those
// replay their caches before it next runs.
const (
	keepOnStandby = 10 * time.Minute
	sweepInterval = time.Minute
)

// markForgettable flags a key as forgettable while only replayable handlers have asked for it, and
// only while the queue was not running.
func (q *Queue[K]) markForgettable(r *record, req *request) {
	if len(req.origins) == 0 || q.active {
		r.flags &^= forgettable
	} else if r.state == unplaced || r.flags&forgettable != 0 {
		r.flags |= forgettable
		r.since = q.now()
	}
}

// forgetOldKeys does nothing while the queue runs, and otherwise looks once a minute. Every id that the
// caller holds is stale afterwards.
func (q *Queue[K]) forgetOldKeys() {
	if q.active || len(q.origins) == 0 {
		return
	}
	now := q.now()
	if now < q.nextSweep {
		return
	}
	q.nextSweep = now.add(sweepInterval)
	for i := q.records.last; i > 0; i = min(i-1, q.records.last) {
		if r := q.record(i); r.flags&forgettable != 0 && r.since.add(keepOnStandby) <= now {
			q.leave(i)
			q.leaveBacklog(r)
			q.records.remove(i)
			q.needsReplay = true
		}
	}
	q.signalIfIdle()
}

// replay makes up for the keys that forgetOldKeys has forgotten, unless ctx ends first.
func (q *Queue[K]) replay(ctx context.Context) {
	q.mu.Lock()
	var pending []origin
	if q.needsReplay {
		pending = q.origins
	}
	q.mu.Unlock()

	for _, origin := range pending {
		origin.Replay(ctx)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.needsReplay = q.needsReplay && ctx.Err() != nil
}

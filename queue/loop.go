package queue

import (
	"slices"
	"time"
)

const (
	// A run up to this lap starts at once. Later laps are slowed.
	freeLaps       = 10
	firstLoopDelay = 5 * time.Millisecond
	// minLapCost is the least time between the starts of two slowed laps of one queue.
	minLapCost = 10 * time.Millisecond
)

// A wake is what one or more requests say about the lap of the run that they ask for.
type wake struct {
	lap lap
	// answers are the objects that someone outside changed just after the key wrote them. If there
	// are any, the run is at lap only if it writes one of them again, and is otherwise at lap zero.
	answers []objectID
}

func (w *wake) merge(other wake) {
	w.lap = lower(w.lap, other.lap)
	for _, id := range other.answers {
		if i, found := slices.BinarySearchFunc(w.answers, id, objectID.compare); !found {
			w.answers = slices.Insert(w.answers, i, id)
		}
	}
}

func (w *wake) isAnswered(id objectID) bool {
	_, found := slices.BinarySearchFunc(w.answers, id, objectID.compare)
	return found
}

// A chain is a key's place in a chain of causes. A key has one only while a run of this process
// has woken it, or after it has itself done something that may cause a run.
type chain struct {
	// These are about the key's next run, and are zero unless one is pending.
	wake      wake
	slowed    bool // The run must wait until heldUntil, and then for the budget.
	heldUntil moment

	// These are about the key's last run that counted as a lap.
	last    lap
	expires moment        // when that run stops being recent
	cost    time.Duration // how long that run took
	written []written     // sorted by object

	subject     cause  // the object to name in a report
	rival       string // the field manager to name
	rivalReads  int    // how many writes have first read the object's managers
	logged      bool
	loggedRival bool
}

// wakeFor returns what a change means for a key. known is the change's lap in recentWrites. The
// receiver may be nil.
func (c *chain) wakeFor(e change, known lap, now moment) wake {
	if known.count > 0 || c == nil {
		return wake{lap: known}
	}
	if w := c.findWritten(e); w != nil && now < w.at.add(recently) {
		return wake{lap: w.lap.next(), answers: []objectID{w.id}}
	}
	return wake{}
}

// applyWake adds w to the causes of the next run of a key that is in, or bound for, the state s. If that
// run was to be a retry, w replaces its causes. It returns p, or Low if the run is past the free laps.
func (q *Queue[K]) applyWake(r *record, s state, w wake, p Priority, now moment) Priority {
	isFirst := !s.pending() || r.flags&byRetry != 0
	c := r.chain()
	if c == nil {
		if !isFirst || w.lap.count == 0 {
			return p
		}
		c = r.ensureChain()
	}
	if isFirst {
		c.wake, c.slowed, c.heldUntil = w, true, never
		if r.state == ready { // It is a retry that has done its waiting.
			c.slowed, c.heldUntil = false, 0
		}
	} else {
		c.wake.merge(w)
	}
	excess := int(c.wake.lap.count - freeLaps)
	if excess <= 0 || q.loopDelay == 0 {
		c.slowed, c.heldUntil = false, 0
		return p
	}
	c.heldUntil = min(c.heldUntil, now.add(doubled(firstLoopDelay, excess-1, q.loopDelay)))
	return Low
}

// admitLaps makes ready the next key that waits for the budget of slowed laps. The budget allows 100
// laps a second, and fewer if they would take over half of the workers' time. A key that is alone
// never waits for the budget beyond the queue's loop delay.
func (q *Queue[K]) admitLaps(now moment) {
	if q.counts[slowed] > 0 && now >= q.nextLapAt {
		i, group := q.byTurn[slowed].next()
		c := q.record(i).chain()
		q.nextLapAt = now.add(min(max(2*c.cost/time.Duration(q.workerCount), minLapCost), q.loopDelay))
		c.slowed = false
		q.makeReady(i, group)
	}
	if q.counts[slowed] > 0 {
		q.setAlarm(q.nextLapAt)
	}
}

// startLap gives the causes of a key's run to its worker, and has the worker log a new loop.
func (q *Queue[K]) startLap(w *worker[K], c *chain) {
	w.wake, c.wake, c.slowed, c.heldUntil = c.wake, wake{}, false, 0
	if w.wake.lap.count <= freeLaps || c.logged && (c.loggedRival || c.rival == "") {
		return
	}
	if w.newLoop = q.loop(c); w.newLoop != nil {
		c.logged, c.loggedRival = true, c.rival != ""
	}
}

// lap returns the lap of the run in progress, as far as its writes so far show it.
func (w *worker[K]) lap() lap {
	if len(w.wake.answers) > 0 && !w.duringRun.wroteAnswered {
		return lap{}
	}
	return w.wake.lap
}

// finishLap enters a run that has ended in its key's chain, and returns the run's lap.
func (q *Queue[K]) finishLap(w *worker[K], r *record, now moment) lap {
	l, writes := w.lap(), w.duringRun.wrote
	// A task carries its own lap, so a key that starts one at lap zero has nothing to remember.
	if len(writes) == 0 && !w.result.again && (!w.duringRun.startedTask || l.count == 0) {
		if c := r.chain(); c != nil && now >= c.expires {
			r.detail.chain = nil
		}
		return l
	}

	c := r.ensureChain()
	wroteBack := c.compareWrites(writes)
	if w.duringRun.wroteAnswered {
		// Someone outside may be making honest progress, unless the key had to write back a value.
		if l.quietUntil = l.count + freeLaps; wroteBack {
			l.quietUntil = 0
		}
	}
	c.stampWrites(l, now)
	c.last, c.expires, c.cost = l, now.add(recently), now.sub(r.since)
	for i := range writes {
		q.publish(&writes[i], l.next())
	}
	return l
}

// loop describes a key whose last lap was part of a loop, and is otherwise nil.
func (q *Queue[K]) loop(c *chain) *Loop {
	if c.last.count < max(freeLaps, c.last.quietUntil) || q.loopDelay == 0 {
		return nil
	}
	return &Loop{Laps: int(c.last.count), Object: c.subject.subject(), Rival: c.rival}
}

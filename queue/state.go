package queue

// A state says what a key is waiting for.
//
//	Add ─► debounced ─► slowed ─► ready ─► running ─┬─ nil ──────────► idle
//	                              ▲   ▲             ├─ gave up ──────► abandoned ─► idle
//	                              │   │             ├─ failed ───────► retrying ─► throttled ─┐
//	                              │   │             ├─ Waiting ──────► waiting ───┐           │
//	                              │   │             └─ RequeueAfter ─► scheduled ─┤           │
//	                              │   └──────────────────── timer ────────────────┘           │
//	                              └───────────────────── retry budget ────────────────────────┘
//
// An Add takes a key from any state but running to ready. The key is debounced first if it must
// wait for quiet, its minimum interval or its loop's delay, and slowed if it must then wait for the
// budget of loops. An Add to a running key takes effect when the run ends. AddAfter makes an idle
// key scheduled. An idle key has a record only while it has dependencies, tasks, recent writes or
// an interval to wait out.
type state uint8

const (
	unplaced state = iota // new, or between leave and place; never seen without the lock

	// In the order in which a Snapshot prefers them.
	running
	retrying
	throttled
	abandoned
	waiting
	debounced
	slowed
	ready
	scheduled
	idle

	states
)

// pending reports whether a key in this state is to run without further cause,
// timers aside.
func (s state) pending() bool {
	return s == ready || s == debounced || s == slowed || s == retrying || s == throttled
}

// A record is all that the queue knows of one key. Together with a NamespacedName and the
// table's links it fills 64 bytes. Whatever a key does not need for a plain Add belongs in
// its detail.
type record struct {
	detail   *detail
	since    moment // when the key began to run; or when it became ready, if the queue is metered or traced or the key is forgettable
	holder   id     // its group if it is in Queue.byTurn, its worker if running
	state    state
	priority Priority
	flags    flags
	kind     uint8 // the place in Queue.kinds, from 1, of the key's own object; zero unless an event on that object is among the causes
}

type flags uint8

const (
	byAdd         flags = 1 << iota // A plain Add is among the key's causes.
	byTimer                         // A timer is among the key's causes.
	byRetry                         // The key's run is a retry, which continues the count of attempts and spends the budget.
	inBacklog                       // The key holds up HasSynced.
	forgettable                     // Only replayable handlers have added the key, and only while the queue was not running.
	objectDeleted                   // The key's own object has been deleted since its last run began.
)

// A detail is the rest of a record, made when first needed.
type detail struct {
	id       id
	position int32 // in Queue.timers, from 1, if one of the times below is to change its state
	group    string

	timer     moment // asked for by AddAfter, and kept until it is due; or never
	requeue   moment // cleared by the next run, as a RequeueAfter is; or never
	waitEnds  moment // the end of its backoff, its debounce or its time as an abandoned key
	firstAdd  moment // the start of its debounce
	notBefore moment // the end of its minimum interval

	attempts  int32 // failed, since the last Add
	failures  int32 // since the last success or give-up; sets the backoff
	lastError string
	wait      *Wait  // nil unless its last run returned Waiting
	gaveUp    moment // when the queue first gave up on the key since its last success, or never

	causes       []cause
	own          *ownWrites
	chain        *chain
	dependencies *dependencies
	tasks        []*task // sorted by name; nil if there is none
}

func (d *detail) nextTimer() moment { return min(d.timer, d.requeue) }

// ensureDetail returns the record's detail, making it if need be.
func (r *record) ensureDetail() *detail {
	if r.detail == nil {
		r.detail = &detail{timer: never, requeue: never, gaveUp: never}
	}
	return r.detail
}

// chain returns the record's chain, or nil.
func (r *record) chain() *chain {
	if r.detail == nil {
		return nil
	}
	return r.detail.chain
}

func (r *record) ensureChain() *chain {
	d := r.ensureDetail()
	if d.chain == nil {
		d.chain = new(chain)
	}
	return d.chain
}

func (q *Queue[K]) record(i id) *record { return &q.records.at(i).value }

// place puts an unplaced key in the state s, or in the state in which it must wait
// first. If the key is idle and there is nothing to remember of it, place removes its
// record, and every id that the caller holds is then stale.
func (q *Queue[K]) place(i id, s state, group string) {
	r := q.record(i)
	due := never
	if d := r.detail; d != nil {
		d.id, d.group = i, group
		s, due = d.nextState(s, q.now())
	}
	if s == idle && due == never && (r.detail == nil || r.detail.dependencies == nil && r.detail.tasks == nil) {
		q.records.remove(i)
		return
	}

	r.state = s
	q.counts[s]++
	if turns := q.byTurn[s]; turns != nil {
		turns.level(r.priority).push(i, group)
	} else {
		q.records.link(&q.lists[s], i)
	}
	switch s {
	case ready:
		if r.flags&byRetry != 0 {
			q.budget.reserved++
		}
		q.wake.Signal()
	case slowed:
		q.setAlarm(q.nextLapAt)
	}
	if due != never {
		q.timers.start(r.detail, due)
		q.setAlarm(due)
	}
}

// makeReady moves a key whose wait is over to the state ready, or to the state in which it must wait next.
func (q *Queue[K]) makeReady(i id, group string) {
	q.leave(i)
	q.place(i, ready, group)
	q.meterAdd(q.record(i))
}

// nextState returns the state in which to put a key that is to reach s, and when that state ends.
func (d *detail) nextState(s state, now moment) (state, moment) {
	waitEnds, keepUntil, isSlowed := d.waitEnds, d.notBefore, false
	if c := d.chain; c != nil {
		waitEnds, keepUntil, isSlowed = max(waitEnds, c.heldUntil), max(keepUntil, c.expires), c.slowed
	}
	due := max(min(waitEnds, d.nextTimer()), d.notBefore)
	switch {
	case s == ready && due > now:
		return debounced, due
	case s == ready && isSlowed && d.nextTimer() > now:
		return slowed, d.nextTimer()
	case s == ready, s == throttled:
		return s, never
	case s == retrying:
		return s, due
	case s == waiting:
		return s, max(d.nextTimer(), d.notBefore)
	case d.nextTimer() != never:
		return scheduled, max(d.nextTimer(), d.notBefore)
	case s == abandoned:
		return s, d.waitEnds
	case keepUntil > now:
		return idle, keepUntil
	}
	d.chain = nil
	return idle, never
}

// leave takes a key out of its state, and out of the list and the timer that go with that state.
func (q *Queue[K]) leave(i id) {
	r := q.record(i)
	switch r.state {
	case unplaced:
		return
	case running:
	case ready:
		q.byTurn[ready].level(r.priority).remove(i)
		q.releaseRetry(r)
	case throttled, slowed:
		q.byTurn[r.state].level(r.priority).remove(i)
		q.timers.stop(r.detail)
	default:
		q.records.unlink(&q.lists[r.state], i)
		q.timers.stop(r.detail)
	}
	q.counts[r.state]--
	r.state = unplaced
}

// recordMoved follows a record that the table has moved.
func (q *Queue[K]) recordMoved(from, to id) {
	r := q.record(to)
	if r.detail != nil {
		r.detail.id = to
	}
	switch r.state {
	case running:
		q.workers[r.holder].record = to
	case ready, throttled, slowed:
		q.byTurn[r.state].level(r.priority).keysOf(r.holder).moved(from, to)
	default:
		q.lists[r.state].moved(from, to)
	}
}

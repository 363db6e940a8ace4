package queue

import (
	"container/heap"
	"math"
	"slices"
	"time"
)

// A moment is the time since a queue was made. It is a third the size of a
// time.Time, and quicker to read.
type moment time.Duration

const never = moment(math.MaxInt64)

// add saturates, short of never.
func (m moment) add(d time.Duration) moment { return m + min(moment(d), never-1-m) }

func (m moment) sub(earlier moment) time.Duration { return time.Duration(m - earlier) }

func (q *Queue[K]) now() moment { return moment(time.Since(q.epoch)) }

func (q *Queue[K]) timeOf(m moment) time.Time { return q.epoch.Add(time.Duration(m)) }

// timers is a heap of the keys whose state ends at a known time, earliest first.
type timers []timer

type timer struct {
	due moment
	key *detail
}

func (t *timers) start(d *detail, due moment) {
	// heap.Push would allocate to pass the timer as an interface.
	t.Push(timer{due, d})
	heap.Fix(t, int(d.position-1))
}

func (t *timers) stop(d *detail) {
	if d.position != 0 {
		heap.Remove(t, int(d.position-1))
	}
}

// due returns when a key that has a timer here changes state.
func (t *timers) due(d *detail) moment { return (*t)[d.position-1].due }

func (t *timers) Len() int           { return len(*t) }
func (t *timers) Less(i, j int) bool { return (*t)[i].due < (*t)[j].due }

func (t *timers) Swap(i, j int) {
	s := *t
	s[i], s[j] = s[j], s[i]
	s[i].key.position, s[j].key.position = int32(i+1), int32(j+1)
}

func (t *timers) Push(x any) {
	*t = append(*t, x.(timer))
	x.(timer).key.position = int32(len(*t))
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	d := (*t)[last].key
	d.position = 0
	*t = slices.Delete(*t, last, last+1)
	if cap(*t) >= smallTable && last < cap(*t)/sparseTable {
		*t = append(timers(nil), *t...)
	}
	return d
}

// setAlarm makes Run call advance no later than at.
func (q *Queue[K]) setAlarm(at moment) {
	if q.alarm != nil && at < q.alarmAt {
		q.alarmAt = at
		q.alarm.Reset(at.sub(q.now()))
	}
}

// batch is how many keys are handled in one hold of the lock.
const batch = 1024

// advance ends the waits of up to a batch of the keys that are due, and sets the alarm
// for the next. It reports whether it has dealt with every key that is due.
func (q *Queue[K]) advance() (done bool) {
	now := q.now()
	due := func() bool { return len(q.timers) > 0 && q.timers[0].due <= now }
	for n := 0; n < batch && due(); n++ {
		q.expire(q.timers[0].key)
	}
	q.admitRetries(now)
	q.admitLaps(now)
	unpublish(q.age(&q.published, now))
	q.age(&q.deleted, now)
	if len(q.timers) > 0 {
		q.setAlarm(q.timers[0].due)
	}
	return !due()
}

// lockCurrent takes the lock, with every key in the state that the clock calls for,
// even if Run is not in progress.
func (q *Queue[K]) lockCurrent() {
	for q.mu.Lock(); !q.advance(); q.mu.Lock() {
		q.mu.Unlock()
	}
	q.forgetOldKeys()
}

// expire ends the wait that a key is in.
func (q *Queue[K]) expire(d *detail) {
	r := q.record(d.id)
	was := r.state
	q.leave(d.id)
	d.waitEnds = 0
	switch was {
	case retrying:
		q.throttle(d)
	case scheduled, waiting:
		d.wait = nil
		r.resetForNewRun(was, Normal)
		r.flags |= byTimer
		fallthrough
	case debounced, slowed:
		q.makeReady(d.id, d.group)
	case abandoned:
		d.dropUnusedTopics()
		fallthrough
	default:
		r.clearHistory()
		q.place(d.id, idle, d.group)
	}
}

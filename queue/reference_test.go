package queue_test

import (
	"maps"
	"slices"
	"time"

	"github.com/reconq/reconq/queue"
)

// The reference is the queue's rules for one key, written for clarity. Times are in
// ticks, and start from 1 so that zero can mean none.

const (
	tick       = 5 * ms // a loop's first delay
	tenSeconds = 2000
	tenMinutes = 60 * tenSeconds
)

func ticks(n int) time.Duration { return time.Duration(n) * tick }

type rules struct {
	workers, maxAttempts, backoff int
	quiet, limit, minInterval     int
	loopDelay                     int
	retryBurst                    int // at one a tick; zero for no budget
}

type change struct {
	version  int // zero for a plain Add
	priority queue.Priority
	at       int
}

type refKey struct {
	rules *rules

	wanted, retry      bool // a run is owed; as a retry
	firstAdd, waitEnds int
	timer, requeue     int // by AddAfter, by RequeueAfter
	notBefore          int
	firstGiveUp        int
	loop               refLoop
	forgetAt           int // when it stops being abandoned
	priority           queue.Priority
	attempts           int
	backlog            bool
	own                [][]int
	topics             map[int]bool

	running, cancelled bool
	meanwhile          []change
	wrote              []int
	fetched            map[int]bool
}

func earliest(a, b int) int {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// due returns when the key may run, or zero.
func (k *refKey) due() int {
	at := earliest(k.timer, k.requeue)
	if k.wanted {
		at = earliest(at, max(k.waitEnds, k.loop.heldUntil))
	}
	if at == 0 || k.running {
		return 0
	}
	return max(at, k.notBefore)
}

func (k *refKey) ready(now int) bool { return k.due() != 0 && k.due() <= now }

// tick applies what time alone does.
func (k *refKey) tick(now int) {
	if k.ready(now) && !k.wanted {
		k.wanted, k.waitEnds, k.priority = true, now, queue.Normal
	}
	if k.forgetAt != 0 && k.forgetAt <= now {
		k.forgetAt, k.own, k.firstGiveUp, k.topics = 0, nil, 0, maps.Clone(k.fetched)
	}
}

func (k *refKey) owns(version int) bool { return slices.Contains(slices.Concat(k.own...), version) }

func (k *refKey) add(c change) {
	switch {
	case k.running:
		k.meanwhile = append(k.meanwhile, c)
	case k.owns(c.version):
	case k.ready(c.at) && !k.retry:
		k.loop.trim(c.at)
		k.loop.wake(k.loop.classify(c.version), c.at, 0)
		k.priority = max(k.priority, c.priority)
	default:
		k.loop.trim(c.at)
		k.loop.wake(k.loop.classify(c.version), c.at, k.rules.loopDelay)
		k.want(c.priority, c.at, c.at)
	}
}

func (k *refKey) want(p queue.Priority, first, last int) {
	if k.wanted {
		p = max(p, k.priority)
	}
	if !k.wanted || k.retry || k.firstAdd == 0 {
		k.firstAdd = first
	}
	k.wanted, k.retry, k.forgetAt, k.priority = true, false, 0, p
	k.waitEnds = min(last+k.rules.quiet, k.firstAdd+k.rules.limit)
}

func (k *refKey) addAfter(now, delay int) {
	if k.timer != 0 && k.timer <= now {
		k.timer, k.requeue = 0, earliest(k.timer, k.requeue)
	}
	k.timer, k.forgetAt = earliest(k.timer, now+delay), 0
}

func (k *refKey) cancel() {
	*k = refKey{
		rules: k.rules, notBefore: k.notBefore, topics: map[int]bool{},
		running: k.running, cancelled: k.running, backlog: k.backlog && k.running,
	}
}

// start returns the number of the attempt.
func (k *refKey) start(now int) int {
	if !k.retry {
		k.attempts = 0
	}
	if k.timer <= now {
		k.timer = 0
	}
	k.running, k.wanted, k.requeue, k.fetched = true, false, 0, map[int]bool{}
	k.loop.start(now)
	return k.attempts + 1
}

func (k *refKey) fetch(topic int) {
	if !k.cancelled {
		k.topics[topic], k.fetched[topic] = true, true
	}
}

type ending int

const (
	endNil ending = iota
	endRequeue
	endError
	endRetryAfter
	endPermanent
	endPanic
	endGoexit
	endInterrupted
)

// finish ends the run, and reports whether the give-up hook is due.
func (k *refKey) finish(end ending, delay, now int) (gaveUp bool) {
	if len(k.wrote) > 0 {
		k.own = append(k.own[max(len(k.own)-15, 0):], k.wrote)
	}
	k.backlog = k.backlog && end == endInterrupted && !k.cancelled
	k.notBefore = now + k.rules.minInterval
	if !k.cancelled {
		k.loop.finish(k.wrote, end == endRequeue && delay > 0, now)
	}
	switch {
	case k.cancelled:
		k.own = nil
	case end == endInterrupted:
		k.wanted, k.waitEnds, k.firstAdd = true, now, 0
	case end == endNil, end == endRequeue:
		k.retry, k.firstGiveUp, k.topics, k.own = false, 0, k.fetched, nil
		if end == endRequeue && delay > 0 {
			k.requeue = earliest(k.requeue, now+delay)
		} else if end == endRequeue {
			k.wanted, k.waitEnds, k.firstAdd, k.priority = true, now, 0, queue.Normal
			k.loop.wake(byRequeue, now, k.rules.loopDelay)
		}
	case end == endPermanent || k.attempts+1 == k.rules.maxAttempts:
		if k.firstGiveUp = earliest(k.firstGiveUp, now); k.firstGiveUp+tenMinutes <= now {
			k.topics = maps.Clone(k.fetched)
		}
		k.retry, gaveUp = false, true
		if k.timer == 0 {
			k.forgetAt = now + tenMinutes
		}
	default:
		if end != endRetryAfter || delay == 0 {
			delay = k.rules.backoff
		}
		k.attempts++
		k.wanted, k.retry, k.waitEnds = true, true, now+delay
	}

	if adds := k.meanwhile; slices.ContainsFunc(adds, func(c change) bool { return !k.owns(c.version) }) {
		highest := slices.MaxFunc(adds, func(a, b change) int { return int(a.priority - b.priority) })
		var woken wakes
		for _, c := range adds {
			if !k.owns(c.version) {
				woken |= k.loop.classify(c.version)
			}
		}
		k.loop.wake(woken, now, k.rules.loopDelay)
		k.firstAdd = 0
		k.want(highest.priority, adds[0].at, adds[len(adds)-1].at)
	}
	k.running, k.cancelled, k.meanwhile, k.wrote = false, false, nil, nil
	return gaveUp
}

// state returns what a Snapshot should say, or "" if the queue should not know the key.
func (k *refKey) state(now int) queue.State {
	switch {
	case k.running:
		return queue.Running
	case k.ready(now):
		return queue.Ready
	case k.wanted && k.retry:
		return queue.Retrying
	case k.wanted:
		return queue.Debounced
	case k.timer != 0 || k.requeue != 0:
		return queue.Scheduled
	case k.forgetAt != 0:
		return queue.Abandoned
	case len(k.topics) > 0 || k.notBefore > now || k.loop.lasts(now):
		return queue.Idle
	}
	return ""
}

type wakes int

const (
	byOwnWrite wakes = 1 << iota
	byRival
	byRequeue
	byOther
)

// A refLoop is the rules for laps. Every version is of one object, and every write changes the same field.
type refLoop struct {
	wroteAt         int
	versions        []int
	laps, sameRuns  int
	ends, heldUntil int
	next, current   wakes // what has woken the next run, and the one in progress
}

func (l *refLoop) lasts(now int) bool {
	return now < l.ends || l.wroteAt != 0 && now < l.wroteAt+tenSeconds
}

func (l *refLoop) trim(now int) {
	if now >= l.ends {
		l.laps, l.sameRuns, l.heldUntil = 0, 0, 0
	}
	if !l.lasts(now) && l.next&^byOther == 0 {
		*l = refLoop{}
	}
}

func (l *refLoop) classify(version int) wakes {
	switch {
	case version == 0 || l.wroteAt == 0:
		return byOther
	case slices.Contains(l.versions, version):
		return byOwnWrite
	}
	return byRival
}

func (l *refLoop) wake(by wakes, now, limit int) {
	delay := 0
	if all := l.next | by; l.laps >= 10 && all&byOther == 0 {
		delay = min(1<<min(l.laps-10, 30), limit)
		if all == byOwnWrite && l.sameRuns > 21 {
			delay <<= min(l.sameRuns-21, 30)
		}
	}
	if l.next == 0 || now+delay < l.heldUntil {
		l.heldUntil = now + delay
	}
	if l.next |= by; l.heldUntil > now {
		l.ends = l.heldUntil + tenSeconds
	}
}

func (l *refLoop) start(now int) {
	l.trim(now)
	l.current, l.next, l.heldUntil, l.ends = l.next, 0, 0, min(l.ends, now+tenSeconds)
}

func (l *refLoop) finish(wrote []int, hasTimer bool, now int) {
	if len(wrote) > 0 {
		if len(wrote) != len(l.versions) {
			l.sameRuns = 0
		}
		l.wroteAt, l.versions = now, wrote
	}
	if l.current&byRequeue != 0 || len(wrote) > 0 && l.current&(byOwnWrite|byRival) != 0 {
		l.laps, l.ends = l.laps+1, now+tenSeconds
	}
	if l.sameRuns++; len(wrote) == 0 || !hasTimer || l.current != byOwnWrite {
		l.sameRuns = 0
	}
}

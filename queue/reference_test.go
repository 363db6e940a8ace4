package queue_test

import (
	"slices"

	"github.com/reconq/reconq/queue"
)

// The reference is the queue's rules for one key, written for clarity. Times are in
// ticks of one second, and start from 1 so that zero can mean none.

type rules struct {
	workers, maxAttempts, backoff int
	quiet, limit, minInterval     int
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
	timer, notBefore   int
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
	at := k.timer
	if k.wanted {
		at = earliest(at, k.waitEnds)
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
	if k.forgetAt == now {
		k.forgetAt, k.own = 0, nil
	}
}

func (k *refKey) owns(version int) bool { return slices.Contains(slices.Concat(k.own...), version) }

func (k *refKey) add(c change) {
	switch {
	case k.running:
		k.meanwhile = append(k.meanwhile, c)
	case k.owns(c.version):
	case k.ready(c.at) && !k.retry:
		k.priority = max(k.priority, c.priority)
	default:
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

func (k *refKey) addAfter(at int) { k.timer, k.forgetAt = earliest(k.timer, at), 0 }

func (k *refKey) cancel() {
	*k = refKey{
		rules: k.rules, notBefore: k.notBefore, topics: map[int]bool{},
		running: k.running, cancelled: k.running, backlog: k.backlog && k.running,
	}
}

// start returns the number of the attempt.
func (k *refKey) start() int {
	if !k.retry {
		k.attempts = 0
	}
	k.running, k.wanted, k.timer, k.fetched = true, false, 0, map[int]bool{}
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
	switch {
	case k.cancelled:
		k.own = nil
	case end == endInterrupted:
		k.wanted, k.waitEnds, k.firstAdd = true, now, 0
	case end == endNil:
		k.retry, k.topics, k.own = false, k.fetched, nil
	case end == endRequeue:
		k.retry, k.topics = false, k.fetched
		k.addAfter(now + delay)
	case end == endPermanent || k.attempts+1 == k.rules.maxAttempts:
		k.retry, gaveUp = false, true
		if k.timer == 0 {
			k.forgetAt = now + 600
		}
	default:
		if end != endRetryAfter {
			delay = k.rules.backoff
		}
		k.attempts++
		k.wanted, k.retry, k.waitEnds = true, true, now+delay
	}

	if adds := k.meanwhile; slices.ContainsFunc(adds, func(c change) bool { return !k.owns(c.version) }) {
		highest := slices.MaxFunc(adds, func(a, b change) int { return int(a.priority - b.priority) })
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
	case k.timer != 0:
		return queue.Scheduled
	case k.forgetAt != 0:
		return queue.Abandoned
	case len(k.topics) > 0 || k.notBefore > now:
		return queue.Idle
	}
	return ""
}

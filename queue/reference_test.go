package queue_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/reconq/reconq/queue"
)

// The reference is the queue's rules for one key, written for clarity. Times are in
// ticks, and start from 1 so that zero can mean none.

const (
	tick         = 5 * ms // a loop's first delay
	tenSeconds   = 2000
	tenMinutes   = 60 * tenSeconds
	backoffLimit = 20
)

func ticks(n int) time.Duration { return time.Duration(n) * tick }

type rules struct {
	workers, maxAttempts, backoff int
	quiet, limit, minInterval     int
	loopDelay, taskLimit          int
	retryBurst                    int // at one a tick; zero for no budget
}

type change struct {
	version  int // zero for a plain Add
	priority queue.Priority
	at       int
	lap      int  // that it leads to, if a run caused it
	admitted bool // It found the key ready, with the retry budget's consent.
}

type refKey struct {
	name   string
	rules  *rules
	ledger *refLedger
	tasks  [2]*refTask

	wanted, retry      bool // a run is owed; as a retry
	firstAdd, waitEnds int
	timer, requeue     int // by AddAfter, by RequeueAfter
	notBefore          int
	firstGiveUp        int
	chain              refChain
	waiting            bool
	forgetAt           int // when it stops being abandoned
	priority           queue.Priority
	attempts           int
	backlog            bool
	own                [][]int
	topics             map[int]bool

	running, cancelled bool
	adds               []change
	wrote              []int
	fetched            map[int]bool
	startedTask        bool
	taskFailures       int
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
		at = earliest(at, max(k.waitEnds, k.chain.heldUntil))
	}
	if at == 0 || k.running {
		return 0
	}
	return max(at, k.notBefore)
}

func (k *refKey) isDue(now int) bool { return k.due() != 0 && k.due() <= now }

// awaitsLapBudget reports whether only the budget for slowed laps keeps the key from being ready.
func (k *refKey) awaitsLapBudget(now int) bool {
	timer := earliest(k.timer, k.requeue)
	return k.isDue(now) && k.chain.slowed && (timer == 0 || timer > now)
}

func (k *refKey) ready(now int) bool { return k.isDue(now) && !k.awaitsLapBudget(now) }

// tick applies what time alone does.
func (k *refKey) tick(now int) {
	if k.ready(now) && !k.wanted {
		k.wanted, k.waiting, k.waitEnds, k.priority = true, false, now, queue.Normal
	}
	if k.forgetAt != 0 && k.forgetAt <= now {
		k.forgetAt, k.own, k.firstGiveUp, k.topics = 0, nil, 0, maps.Clone(k.fetched)
	}
}

func (k *refKey) owns(version int) bool { return slices.Contains(slices.Concat(k.own...), version) }

func (k *refKey) add(c change) {
	switch {
	case k.running:
		k.adds = append(k.adds, c)
	case k.owns(c.version):
	case k.ready(c.at) && (!k.retry || c.admitted):
		k.priority = max(k.priority, k.wake(k.chain.wakeFor(c, c.at), c.priority, false, c.at))
		k.retry = false
	default:
		wasInLine := k.awaitsLapBudget(c.at)
		p := k.wake(k.chain.wakeFor(c, c.at), c.priority, true, c.at)
		if wasInLine && k.chain.slowed {
			return
		} else if wasInLine {
			k.firstAdd = 0
		}
		k.want(p, c.at, c.at)
	}
}

// wake returns the priority that a request for p gets.
func (k *refKey) wake(w refWake, p queue.Priority, mayHold bool, now int) queue.Priority {
	if k.chain.wake(w, !k.wanted || k.retry, mayHold, now, k.rules.loopDelay) {
		return queue.Low
	}
	return p
}

func (k *refKey) want(p queue.Priority, first, last int) {
	if k.wanted {
		p = max(p, k.priority)
	}
	if !k.wanted || k.retry || k.firstAdd == 0 {
		k.firstAdd = first
	}
	k.wanted, k.retry, k.waiting, k.forgetAt, k.priority = true, false, false, 0, p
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
		name: k.name, rules: k.rules, ledger: k.ledger, tasks: k.tasks, chain: refChain{current: k.chain.current},
		taskFailures: k.taskFailures, notBefore: k.notBefore, topics: map[int]bool{},
		running: k.running, cancelled: k.running, backlog: k.backlog && k.running,
	}
	k.dropTasks(true)
}

// dropTasks ends all of the key's tasks, or only those that its run did not ask for.
func (k *refKey) dropTasks(all bool) {
	for _, t := range k.tasks {
		if all || !t.asked {
			t.drop()
		}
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
	k.chain.start()
	k.startedTask, k.taskFailures = false, 0
	for _, t := range k.tasks {
		t.asked = false
	}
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
	endWaiting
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
	lap, again := k.chain.lap(len(k.wrote) > 0), end == endRequeue && delay == 0
	if !k.cancelled {
		k.finishLap(lap, again, end != endInterrupted, now)
	}
	attempt := max(k.attempts+1, k.taskFailures)
	switch {
	case k.cancelled:
		k.own = nil
	case end == endInterrupted:
		k.wanted, k.waitEnds, k.firstAdd = true, now, 0
	case end == endNil, end == endRequeue:
		k.retry, k.firstGiveUp, k.topics, k.own = false, 0, k.fetched, nil
		k.dropTasks(false)
		if again {
			k.priority = k.wake(refWake{lap: lap + 1}, queue.Normal, true, now)
			k.wanted, k.waitEnds, k.firstAdd = true, now, 0
		} else if end == endRequeue {
			k.requeue = earliest(k.requeue, now+delay)
		}
	case end == endWaiting:
		k.retry, k.firstGiveUp, k.topics, k.waiting = false, 0, k.fetched, true
		if delay > 0 {
			k.requeue = earliest(k.requeue, now+delay)
		} else if len(k.topics)+k.timer+k.requeue == 0 && !slices.ContainsFunc(k.tasks[:], (*refTask).unfinished) {
			k.requeue = now + backoffLimit
		}
	case end == endPermanent || k.rules.maxAttempts > 0 && attempt >= k.rules.maxAttempts:
		k.dropTasks(true)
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
		k.attempts = attempt
		k.wanted, k.retry, k.waitEnds = true, true, now+delay
	}

	if k.wanted && !again && k.taskFailures == 0 {
		k.chain.next = k.chain.current
	}
	for _, t := range k.tasks {
		if t.wakes && (!t.failed() || !k.wanted || !k.retry) {
			k.adds = append(k.adds, t.change(now))
		}
		t.wakes = false
	}
	k.applyAdds(now)
	k.running, k.cancelled, k.adds, k.wrote = false, false, nil, nil
	return gaveUp
}

func (k *refKey) finishLap(lap int, again, publishes bool, now int) {
	if len(k.wrote) > 0 || again || k.startedTask && lap > 0 {
		k.chain.lastLap, k.chain.actedAt = lap, now
	}
	for _, version := range k.wrote {
		k.chain.wroteLap, k.chain.wroteAt = lap, now
		if publishes {
			k.ledger.publish(version, lap+1, now)
		}
	}
}

// applyAdds weighs the adds that came during the run.
func (k *refKey) applyAdds(now int) {
	adds := k.adds
	var wakes []refWake
	for i, c := range adds {
		repeated := c.version != 0 && slices.ContainsFunc(adds[i+1:], func(later change) bool { return later.version == c.version })
		if !repeated && !k.owns(c.version) {
			c.lap = cmp.Or(k.ledger.laps[c.version], c.lap)
			wakes = append(wakes, k.chain.wakeFor(c, now))
		}
	}
	if len(wakes) == 0 {
		return
	}
	all := wakes[0]
	for _, w := range wakes {
		all = all.with(w)
	}
	highest := slices.MaxFunc(adds, func(a, b change) int { return int(a.priority - b.priority) })
	k.firstAdd = 0
	k.want(k.wake(all, highest.priority, true, now), adds[0].at, adds[len(adds)-1].at)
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
	case k.waiting:
		return queue.WaitingState
	case k.timer != 0 || k.requeue != 0:
		return queue.Scheduled
	case k.forgetAt != 0:
		return queue.Abandoned
	case len(k.topics) > 0 || k.notBefore > now || k.chain.lasts(now) || slices.ContainsFunc(k.tasks[:], (*refTask).known):
		return queue.Idle
	}
	return ""
}

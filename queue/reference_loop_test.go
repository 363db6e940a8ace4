package queue_test

// This file is the reference's rules for laps. Every version is of one object.

// A refLedger has the lap that each version leads to, for one to two periods of 10 seconds.
type refLedger struct {
	laps         map[int]int
	newer, older []int
	rotateAt     int
}

func (l *refLedger) publish(version, lap, now int) {
	if len(l.newer)+len(l.older) == 0 {
		l.rotateAt = now + tenSeconds
	}
	l.laps[version], l.newer = lap, append(l.newer, version)
}

func (l *refLedger) tick(now int) {
	for ; len(l.newer)+len(l.older) > 0 && l.rotateAt <= now; l.rotateAt += tenSeconds {
		for _, version := range l.older {
			delete(l.laps, version)
		}
		l.newer, l.older = nil, l.newer
	}
}

// A refWake is the lap of a run. If it is an answer, it holds only if the run writes.
type refWake struct {
	lap    int
	answer bool
}

func (w refWake) with(other refWake) refWake {
	return refWake{lap: min(w.lap, other.lap), answer: w.answer || other.answer}
}

type refChain struct {
	next, current refWake
	slowed        bool // The next run waits until heldUntil, and then for the budget.
	heldUntil     int

	lastLap, actedAt  int
	wroteLap, wroteAt int
}

func (c *refChain) lasts(now int) bool { return c.actedAt != 0 && now < c.actedAt+tenSeconds }

func (c *refChain) wakeFor(ch change, now int) refWake {
	if ch.lap == 0 && ch.version != 0 && c.wroteAt != 0 && now < c.wroteAt+tenSeconds {
		return refWake{lap: c.wroteLap + 1, answer: true}
	}
	return refWake{lap: ch.lap}
}

// wake adds a cause of the next run, and reports whether that run is past the free laps.
func (c *refChain) wake(w refWake, isFirst, mayHold bool, now, limit int) bool {
	if isFirst {
		c.next, c.slowed, c.heldUntil = w, mayHold, 0
	}
	c.next = c.next.with(w)
	late := c.next.lap > 10 && limit > 0
	if c.slowed = c.slowed && late; c.slowed {
		c.heldUntil = earliest(c.heldUntil, now+min(1<<min(c.next.lap-11, 30), limit))
	} else {
		c.heldUntil = 0
	}
	return late
}

func (c *refChain) start() { c.current, c.next, c.slowed, c.heldUntil = c.next, refWake{}, false, 0 }

func (c *refChain) lap(wrote bool) int {
	if c.current.answer && !wrote {
		return 0
	}
	return c.current.lap
}

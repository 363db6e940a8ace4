package queue

import (
	"slices"
	"time"
)

// A key that keeps waking itself is in a loop, although every run may succeed. A run is a lap
// if it changes an object and was woken by a change to one that the key wrote lately, or if the
// run before asked for it at once. Laps in a row are a streak.
const (
	freeLaps       = 10
	firstLoopDelay = 5 * time.Millisecond
	// A streak ends after this long with no lap and no delayed wake.
	streakGap = 10 * time.Second
	// After this many runs that change the same fields, a key waits longer than the limit.
	freeRepeats = 20
)

// wakes says what has asked for a key's next run.
type wakes uint8

const (
	wokenByOwnWrite wakes = 1 << iota
	wokenByRival          // someone else's change to an object that the key wrote lately
	wokenByRequeue        // a RequeueAfter that was not positive
	wokenByOther          // an Add, or a change to any other object
)

// A streak is what a key has written lately, and how often that has woken it.
type streak struct {
	written  []written
	versions []version // of the last run that changed anything
	ends     moment    // unless there is another lap or delayed wake

	woken     wakes
	heldUntil moment // when those wakes may run the key

	laps    int
	repeats int    // runs in a row that changed the same fields, and returned RequeueAfter
	fields  uint64 // a digest of those
	subject cause  // the object that was last changed
	rival   string
	logged  bool
}

type written struct {
	object
	deleted bool
	at      moment
}

// is reports whether o is the written object, or has taken the name of one that was deleted.
func (w written) is(o object) bool {
	if o.uid == "" || w.uid == "" || w.deleted {
		return o.name == w.name
	}
	return o.uid == w.uid
}

// trim returns what is left of a streak, which may be nil, once time has passed.
func (s *streak) trim(now moment) *streak {
	if s == nil || now < s.ends {
		return s
	}
	written := slices.DeleteFunc(s.written, func(w written) bool { return w.at.add(streakGap) <= now })
	*s = streak{written: written, versions: s.versions, woken: s.woken}
	if len(written) == 0 && s.woken&^wokenByOther == 0 {
		return nil
	}
	return s
}

// expires returns when trim will leave nothing of a streak that nothing has woken.
func (s *streak) expires() moment {
	if n := len(s.written); n > 0 {
		return max(s.ends, s.written[n-1].at.add(streakGap))
	}
	return s.ends
}

// classify says what sort of wake a change is.
func (s *streak) classify(c change) wakes {
	switch {
	case s == nil || c.name.Name == "":
		return wokenByOther
	case slices.Contains(s.versions, c.version):
		return wokenByOwnWrite
	case slices.ContainsFunc(s.written, func(w written) bool { return w.is(c.object) }):
		return wokenByRival
	}
	return wokenByOther
}

// wake notes why the key is to run, and how soon it may.
func (s *streak) wake(w wakes, now moment, limit time.Duration) {
	if s == nil {
		return
	}
	isFirst := s.woken == 0
	s.woken |= w
	if until := now.add(s.delay(limit)); isFirst || until < s.heldUntil {
		s.heldUntil = until
	}
	if s.heldUntil > now {
		s.ends = s.heldUntil.add(streakGap)
	}
}

func (s *streak) delay(limit time.Duration) time.Duration {
	if s.laps < freeLaps || s.woken&wokenByOther != 0 || limit == 0 {
		return 0
	}
	delay := doubled(firstLoopDelay, s.laps-freeLaps, limit)
	if s.repeats > freeRepeats && s.woken == wokenByOwnWrite {
		return doubled(delay, s.repeats-freeRepeats, noDelay) // The key's timer ends the wait.
	}
	return delay
}

// begin starts a run, and returns what woke the key.
func (s *streak) begin(now moment) (woken wakes) {
	woken, s.woken, s.heldUntil = s.woken, 0, 0
	s.ends = min(s.ends, now.add(streakGap))
	return woken
}

// count enters a finished run. hasTimer is whether it returned a positive RequeueAfter.
func (s *streak) count(woken wakes, wrote []write, hasTimer bool, now moment) {
	var fields uint64
	changed, known := false, true
	for _, w := range wrote {
		s.remember(w, now)
		if w.empty {
			continue
		}
		if s.rival == "" && (!changed || w.rival != "") {
			s.subject, s.rival = cause{kind: w.kind, object: w.name}, w.rival
		}
		changed, known = true, known && w.fields != 0
		fields += w.fields ^ uint64(hashOf(w.object))
	}
	if changed {
		s.versions = versionsOf(wrote, false)
	}
	if woken&wokenByRequeue != 0 || changed && woken&(wokenByOwnWrite|wokenByRival) != 0 {
		s.laps, s.ends = s.laps+1, now.add(streakGap)
	}
	switch {
	case !changed || !known || !hasTimer || woken&^wokenByOwnWrite != 0:
		s.repeats, s.fields = 0, 0
	case fields == s.fields:
		s.repeats++
	default:
		s.repeats, s.fields = 0, fields
	}
}

// remember keeps written in the order of time, with each object once.
func (s *streak) remember(w write, now moment) {
	s.written = slices.DeleteFunc(s.written, func(old written) bool { return old.object == w.object })
	if len(s.written) == maxVersions {
		s.written = slices.Delete(s.written, 0, 1)
	}
	s.written = append(s.written, written{object: w.object, deleted: w.deleted, at: now})
}

// seeksRival is true for the last free laps, so that the log can name the rival. Those need not
// be woken by it: its change may land between the key's own wake and the run's read.
func (s *streak) seeksRival(woken wakes) bool {
	return s.rival == "" && s.laps >= freeLaps-2 && (s.laps < freeLaps || s.laps < 2*freeLaps && woken&wokenByRival != 0)
}

// SeeksRival implements run.Record.
func (a *attempt[K]) SeeksRival() bool { return a.seeksRival }

// loop describes a streak that is being slowed, and is otherwise nil.
func (q *Queue[K]) loop(s *streak, now moment) *Loop {
	if s == nil || s.laps < freeLaps || now >= s.ends || q.loopDelay == 0 {
		return nil
	}
	return &Loop{Laps: s.laps, Object: s.subject.subject(), Rival: s.rival}
}

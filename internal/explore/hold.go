package explore

import "slices"

// maxHeldWrites is how many writes end a hold early. The limit is needed because a correct controller may
// fight the garbage collector until it hears of a delete.
const maxHeldWrites = 100

// A hold keeps back the events of one resource.
type hold struct {
	fault
	release func()
	since   int // how many writes there had been when it began
}

// beginHold is called with the run's lock held, as is the rest of this file.
func (r *run) beginHold(f fault) {
	r.out.history.add("  ! the watch of " + f.resource + " is held")
	r.held = append(r.held, hold{fault: f, release: r.Server.HoldWatches(f.resource), since: r.out.writes})
}

// endHolds ends the holds that were to last no longer than a step, and reports whether there were any.
func (r *run) endHolds(step int) bool {
	before := len(r.held)
	r.held = slices.DeleteFunc(r.held, func(h hold) bool {
		due := h.through <= step && r.ctx.Err() == nil
		if due {
			r.endHold(h)
		}
		return due
	})
	return len(r.held) < before
}

// releaseLongHolds ends the holds that have lasted for too many writes. It releases their events, and never
// expires their watches, because the list after an expiry comes after a delay, and a loop of writes may let
// no virtual time pass.
func (r *run) releaseLongHolds() {
	r.held = slices.DeleteFunc(r.held, func(h hold) bool {
		long := r.out.writes-h.since >= maxHeldWrites
		if long {
			h.kind = holdThenRelease
			r.endHold(h)
		}
		return long
	})
}

func (r *run) endHold(h hold) {
	r.out.history.add("  ! the watch of " + h.resource + " " + h.ending())
	if h.kind == holdThenExpire {
		r.Server.ExpireWatches(h.resource)
	}
	h.release()
}

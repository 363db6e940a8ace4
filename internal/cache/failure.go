package cache

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/listwatch"
	"github.com/reconq/reconq/internal/store"
)

const (
	// A server that answers 429 counts as busy for this long, and after that as failing.
	busyGrace = 5 * time.Minute
	// 429s are neither logged nor counted for this long, because a server answers so for a second or two
	// while it fills its watch cache of a new resource.
	quietGrace = 10 * time.Second
	// A cache is dropped when it has been forbidden for this long, because writes may still work
	// and would act on stale reads. A restarting server forbids everything for a moment, so even
	// an Optional cache waits a little.
	forbiddenGrace, optionalForbiddenGrace = 5 * time.Minute, 5 * time.Second
	// A cache is also dropped once its store holds this many more pending writes and tombstones than when its
	// watch began to fail.
	maxMarks = 4096

	// One outage is logged at this interval. A cache that lists in place of watching may do so
	// for good, and is logged less often.
	logInterval, pollingLogInterval = time.Minute, time.Hour
)

// An outage is a Partition's unbroken series of failures. The zero value means that the Partition is
// healthy.
type outage struct {
	err     error
	invalid bool // No namespace can have the Partition's name, so it is known to be empty.
	busy    bool // The server answers 429, and busyGrace has not yet passed.
	fatal   bool // Run should give up, unless the cache has synced.

	since          time.Time // of the first failure
	failingSince   time.Time // of the first failure since the server was last busy
	forbiddenSince time.Time // zero unless the last failure was a 403
	throttledSince time.Time // zero unless the last failure was a 429
	marks          int       // how many pending writes and tombstones the store had at the first failure

	logged   string // the last message in the log, if there has been one
	loggedAt time.Time
}

// note adds a failure.
func (o *outage) note(err error, now time.Time, marks int) {
	if o.err == nil {
		o.since, o.marks = now, marks
	}
	if o.err == nil || o.busy {
		o.failingSince = now
	}
	o.err, o.busy = err, apierrors.IsTooManyRequests(err) && now.Sub(o.since) < busyGrace
	trackSince(&o.forbiddenSince, isForbidden(err), now)
	trackSince(&o.throttledSince, apierrors.IsTooManyRequests(err), now)
}

// trackSince keeps in since the time from which a condition has held, or zero if it does not hold now.
func trackSince(since *time.Time, holds bool, now time.Time) {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = now
	}
}

// isForbidden reports whether the client may not read the objects at all. A client that only lacks
// the right to watch still lists them.
func isForbidden(err error) bool {
	return apierrors.IsForbidden(err) && !errors.Is(err, listwatch.ErrCannotWatch)
}

// isAbsence reports whether a failure is one that an Optional cache expects.
func isAbsence(err error) bool {
	return errors.Is(err, api.ErrNotServed) || isForbidden(err)
}

// Failed implements listwatch.Sink. It decides whether Run or Refresh must give up, and whether the
// Partition's objects may still be shown.
func (p *Partition) Failed(err error) (recovery listwatch.Recovery) {
	p.change(func() {
		now, o := time.Now(), &p.outage
		o.note(err, now, p.store.Marks())
		p.reportLocked(now)

		if timeout := p.source.registry.StartTimeout; timeout > 0 && !p.source.spec.Optional && !p.store.Ready() && !o.busy {
			recovery.Within = timeout - now.Sub(o.failingSince) // The last attempt must fall at the timeout.
			o.fatal = recovery.Within <= 0
		}
		o.fatal = o.fatal || api.IsMisuse(err)

		var outdated bool
		if p.refresh != nil {
			outdated, recovery.Within = p.refreshFailedLocked(err, now)
		}

		var changes []store.Change
		if outdated || p.mustDropLocked(now) {
			changes, recovery.Relist = p.store.Empty(event.Unavailable), true
			o.marks = 0
			p.demands.Clear()
		}
		if recovery.Relist || !apierrors.IsTooManyRequests(err) {
			p.store.AbandonList()
		}
		p.publishLocked(changes)
	})
	return recovery
}

// mustDropLocked reports whether to let go of all that the Partition has, after a failure.
func (p *Partition) mustDropLocked(now time.Time) bool {
	o, grace := &p.outage, forbiddenGrace
	if p.source.spec.Optional {
		grace = optionalForbiddenGrace
	}
	switch {
	case p.store.Marks()-o.marks > maxMarks, errors.Is(o.err, api.ErrNotServed):
		return true
	case !p.store.Ready():
		return !apierrors.IsTooManyRequests(o.err) // The pages of a first list are kept only while a 429 is waited out.
	}
	return !o.forbiddenSince.IsZero() && now.Sub(o.forbiddenSince) >= grace
}

// reportLocked counts and logs the last failure, unless the failure is to be expected.
func (p *Partition) reportLocked(now time.Time) {
	s, o := p.source, &p.outage
	s.failedOrClosed.Store(true)
	if s.spec.Optional && isAbsence(o.err) || !o.throttledSince.IsZero() && now.Sub(o.throttledSince) < quietGrace {
		p.logger().V(4).Info("The resource is unavailable", "resource", p.describe(), "cause", o.err)
		return
	}
	s.failures.Add(1)
	message, interval := "Cannot list or watch, and will keep trying", logInterval
	if errors.Is(o.err, listwatch.ErrCannotWatch) {
		message, interval = "Cannot watch, so changes are seen up to 40 seconds late", pollingLogInterval
		if apierrors.IsForbidden(o.err) {
			message += "; grant the verb watch"
		}
	}
	if message != o.logged || now.Sub(o.loggedAt) >= interval {
		o.logged, o.loggedAt = message, now
		p.logger().Error(o.err, message, "resource", p.describe())
	}
}

// recoverLocked ends the outage, if there is one.
func (p *Partition) recoverLocked() {
	if p.outage.logged != "" {
		p.logger().Info("The cache is current again", "resource", p.describe())
	}
	p.outage = outage{}
}

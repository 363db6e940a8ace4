package cache

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// This file brings a standby's caches up to date before it leads. A watch cannot say how
// far behind it is, so each Partition lists the latest state.

// A refresh is a Partition's wait for a list that was begun after a call of Refresh.
type refresh struct {
	begun  bool   // The list in progress began after the call, and asks for the latest state.
	outage outage // has only the failures since the call
}

// Refresh returns once no cache can show a state from before the call. Handlers may still
// have events to take.
//
// It waits for a list that is slow, or that a busy server puts off. It fails if ctx ends,
// or if a required cache has been failing for StartTimeout since the call. Any other cache
// is dropped at its first failure, and is unavailable until it has listed.
func (r *Registry) Refresh(ctx context.Context) error {
	sources := r.allSources()
	var pending []*Partition
	for _, s := range sources {
		pending = append(pending, s.beginRefresh()...)
	}
	pending, err := AwaitEach(ctx, r, pending, (*Partition).refreshed)
	if err != nil {
		return err
	}
	if len(pending) > 0 {
		return fmt.Errorf("%w while waiting for a list of %s", ctx.Err(), pending[0].describe())
	}
	for _, s := range sources {
		s.flushNotices() // A list of namespaces reaches the Views that select by it in a notice.
	}
	return nil
}

// beginRefresh makes the Source's Partitions list, and returns them. A Partition that opens later
// needs no refresh, because it is unavailable until its first list.
func (s *Source) beginRefresh() (asked []*Partition) {
	s.change(func() {
		for _, p := range s.partitions.All() {
			if !p.outage.invalid {
				p.refresh = new(refresh)
				p.loop.Relist()
				asked = append(asked, p)
			}
		}
	})
	return asked
}

// refreshed tells Refresh whether it may stop waiting for the Partition, or else why it
// must give up.
func (p *Partition) refreshed() (done bool, fatal error) {
	open := p.change(func() {
		done = p.refresh == nil
		switch {
		case done:
		case p.stopped:
			fatal = errStopped
		case p.refresh.outage.fatal:
			fatal = fmt.Errorf("%s: %w", p.describe(), p.refresh.outage.err)
		}
	})
	return done || !open, fatal
}

// flushNotices returns when the notices of all earlier changes have been called.
func (s *Source) flushNotices() {
	s.change(func() { s.notices = append(s.notices, func() {}) })
}

// refreshFailedLocked notes a failure during a refresh. If Refresh need not wait for this cache,
// the refresh ends and the Partition must drop its objects. Otherwise the result is the time left
// before Refresh gives up, or zero if there is no limit.
//
// Keeping the objects and marking them unavailable would spare handlers their deletes. But a list of all
// namespaces returns whatever is held, even with an error, so a new leader would act on stale objects.
func (p *Partition) refreshFailedLocked(err error, now time.Time) (drop bool, left time.Duration) {
	registry, o := p.source.registry, &p.refresh.outage
	o.note(err, now, 0)
	switch {
	case o.busy:
	case !registry.requires(p.source):
		p.refresh, drop = nil, true
	case registry.StartTimeout > 0:
		left = registry.StartTimeout - now.Sub(o.failingSince)
		o.fatal = left <= 0
	}
	return drop, left
}

// requires reports whether a Source is not Optional, and serves an open View that was made
// before Begin.
func (r *Registry) requires(s *Source) bool {
	return !s.spec.Optional && slices.ContainsFunc(r.Views(), func(v *View) bool {
		return v.initial && (v.source == s || v.selection != nil && v.selection.namespaces.source == s)
	})
}

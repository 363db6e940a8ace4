package cache

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/reconq/reconq/internal/api"
)

// A Status is a View's state. Package informer documents the fields.
type Status struct {
	Resource, Filter         string
	Optional, Synced, Absent bool
	Objects, Unreadable      int
	WatchErrors              uint64
	Err                      error
	Backlog                  int
	Handler                  string
	HandlerTime              time.Duration
}

// Status returns the View's state.
func (v *View) Status() Status {
	source := v.source
	s := Status{
		Resource: source.name(), Filter: v.description, Optional: source.spec.Optional,
		Synced: v.HasSynced(), WatchErrors: source.failures.Load(), Err: v.Err(),
	}
	if v.selection != nil {
		s.WatchErrors += v.selection.namespaces.source.failures.Load()
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	s.Absent = s.Optional && isAbsence(s.Err)
	for _, err := range v.health.failing.All() {
		s.Absent = s.Absent && isAbsence(err)
	}
	s.Objects, s.Unreadable = v.objects.Len(), v.unreadable.Len()
	for e := range v.unreadable.In("") {
		if v.objects.Get(e.Key) != nil {
			s.Objects--
		}
	}
	for m := range v.mailboxes.all {
		events, calledAt := m.backlog()
		s.Backlog += events
		if age := time.Since(calledAt); !calledAt.IsZero() && age >= s.HandlerTime {
			s.Handler, s.HandlerTime = m.name, age
		}
	}
	return s
}

// Received returns how many objects the View's lists have brought so far.
func (v *View) Received() int64 { return v.source.received.Load() }

// Err returns why the View is not being kept current, or nil.
func (v *View) Err() error {
	c := v.condition()
	if v.source.registry.Group.Context().Err() != nil && !api.IsMisuse(c.err) {
		return errors.Join(fmt.Errorf("%s: %w", v.source.name(), errStopped), c.err)
	}
	return c.err
}

func (v *View) condition() condition {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.health.condition()
}

// HasSynced reports whether the View has been filled, and every handler has returned from
// the events of the first list.
func (v *View) HasSynced() bool { return v.reached(synced) }

func (v *View) reached(s syncState) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for m := range v.mailboxes.all {
		if syncState(m.state.Load()) < s {
			return false
		}
	}
	return syncState(v.state.Load()) >= s
}

// Started tells Run whether it may stop waiting for the View, or else why it must give up.
func (v *View) Started() (done bool, fatal error) {
	if v.reached(settled) {
		return true, nil
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	if v.closed || !v.health.overall.fatal && v.health.fatal.Len() == 0 {
		return v.closed, nil
	}
	return false, v.health.condition().err
}

// WaitForSync waits until HasSynced, or until that cannot happen or ctx ends.
func (v *View) WaitForSync(ctx context.Context) error {
	return v.waitUntil(ctx, v.HasSynced)
}

// WaitForSync is View.WaitForSync for one handler. It also fails if the handler is removed.
func (m *Mailbox) WaitForSync(ctx context.Context) error {
	err := m.view.waitUntil(ctx, func() bool { return m.HasSynced() || m.Removed() })
	if err == nil && !m.HasSynced() {
		return errRemoved
	}
	return err
}

// hasEnded reports whether a View's Err says that the View is closed, or that its client has stopped.
func hasEnded(err error) bool { return errors.Is(err, errClosed) || errors.Is(err, errStopped) }

func (v *View) waitUntil(ctx context.Context, done func() bool) error {
	var cause error
	ended := v.source.registry.await(ctx, func() bool {
		cause = v.Err()
		if done() && !errors.Is(cause, errClosed) {
			cause = nil
			return true
		}
		return hasEnded(cause) || api.IsMisuse(cause)
	})
	if ended {
		return cause
	}
	if cause := v.Err(); cause != nil {
		return fmt.Errorf("%w while waiting for a sync: %w", ctx.Err(), cause)
	}
	return fmt.Errorf("%w while waiting for %s to sync", ctx.Err(), v.source.name())
}

// Failures yields the View's error after each list or watch that fails, until ctx ends, the View
// is closed or its client stops. Failures that come while the caller is busy are yielded as one.
func (v *View) Failures(ctx context.Context) iter.Seq[error] {
	return func(yield func(error) bool) {
		var seen uint64
		var err error
		hasFailed := func() bool {
			count := v.source.failures.Load()
			err = v.Err()
			if err == nil || count == seen {
				return hasEnded(err)
			}
			seen = count
			return true
		}
		for v.source.registry.await(ctx, hasFailed) && !hasEnded(err) {
			if !yield(err) {
				return
			}
		}
	}
}

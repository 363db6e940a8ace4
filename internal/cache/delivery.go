package cache

import (
	"context"
	"errors"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/event"
)

// stuckAfter is how long one call of a handler may take before it is logged.
const stuckAfter = 30 * time.Second

var errStuck = errors.New("a handler has not returned")

// drain delivers events until there are none.
func (m *Mailbox) drain(ctx context.Context) {
	alarm := time.AfterFunc(stuckAfter, func() { m.reportStuck(ctx) })
	returned := false
	defer func() {
		alarm.Stop()
		if !returned { // The handler called runtime.Goexit, as t.Fatal does.
			m.mu.Lock()
			defer m.mu.Unlock()
			m.startLocked()
		}
	}()
	for e, ok := m.take(ctx); ok; e, ok = m.take(ctx) {
		alarm.Reset(stuckAfter)
		m.deliver(e)
	}
	returned = true
}

func (m *Mailbox) take(ctx context.Context) (e pendingEvent, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calledAt = time.Time{}
	if ctx.Err() != nil {
		m.closeLocked()
	}
	if len(m.events) == 0 {
		m.events, m.updates, m.taken, m.draining = nil, nil, 0, false
		return e, false
	}
	e, m.events[0] = m.events[0], pendingEvent{}
	m.events = m.events[1:]
	m.taken++
	if e.isMarker() {
		m.markers--
	}
	return e, true
}

func (m *Mailbox) deliver(e pendingEvent) {
	if e.isMarker() {
		m.reach(e)
		return
	}
	source := m.view.source
	subject := e.new
	if subject == nil {
		subject = e.old
	}
	_ = source.guard("a handler", subject.Key, func() { // guard logs the panic.
		decoded := m.decode(e)
		if m.beginCall() {
			event.Deliver(m.handler, decoded)
		}
	})
}

func (m *Mailbox) decode(e pendingEvent) event.Event {
	s := m.view.source
	decoded := event.Event{New: e.decoded, Reason: e.reason, Initial: e.initial, Merged: e.merged, ScopeOf: s.registry.scopeOf, Origin: m}
	if e.new != nil && e.decoded == nil {
		decoded.New = e.new.Body.Object()
	}
	if e.old == nil {
		return decoded
	}
	if h, ok := m.handler.(event.Handler); ok && e.new != nil && h.IgnoresOld() {
		decoded.Old = decoded.New
		return decoded
	}
	old := e.old.Body.Object()
	if e.new == nil {
		if s.spec.Holding == Shared {
			old = api.Copy(old)
		}
		old.SetResourceVersion(e.removedAt)
	}
	decoded.Old = old
	return decoded
}

// beginCall reports false if the handler was removed while its event was being decoded.
func (m *Mailbox) beginCall() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calledAt = time.Now()
	return !m.closed
}

func (m *Mailbox) reach(marker pendingEvent) {
	m.state.Store(uint32(marker.reaches))
	if marker.replayed != nil {
		marker.replayed.Store(true)
	}
	m.view.source.registry.notifyProgress()
}

// backlog returns how many events wait, and when the call in progress began, if any.
func (m *Mailbox) backlog() (events int, calledAt time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.events) - m.markers, m.calledAt
}

func (m *Mailbox) reportStuck(ctx context.Context) {
	if events, calledAt := m.backlog(); !calledAt.IsZero() {
		klog.FromContext(ctx).Error(errStuck, "Events are piling up", "resource", m.view.source.name(),
			"handler", m.name, "for", time.Since(calledAt).Round(time.Second), "waiting", events)
	}
}

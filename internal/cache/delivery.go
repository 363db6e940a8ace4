package cache

import (
	"cmp"
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/store"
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
	key := cmp.Or(e.new, e.old).Key
	if last, ok := m.lastGiven[key]; ok {
		e.old = last
		delete(m.lastGiven, key)
	}
	_ = m.view.source.guard("a handler", key, func() { // guard logs the panic.
		decoded, err := m.decode(e)
		switch {
		case err != nil: // The body has logged it.
			if m.lastGiven == nil {
				m.lastGiven = map[types.NamespacedName]*store.Entry{}
			}
			m.lastGiven[key] = e.old
		case (e.old != nil || e.new != nil) && m.beginCall():
			event.Deliver(m.handler, decoded)
		}
	})
}

// decode gives an event as much of its objects as the handler needs.
func (m *Mailbox) decode(e pendingEvent) (decoded event.Event, err error) {
	s := m.view.source
	var needs event.Needs
	if h, ok := m.handler.(event.Handler); ok {
		needs = h.Needs()
	}
	read := func(e *store.Entry) (metav1.Object, error) {
		if from, ok := e.Body.(event.MetadataSource); ok && needs.OnlyMetadata {
			return event.NewMetadata(s.objectKind(), e.Key, e.UID, e.Version, from), nil
		}
		return e.Body.Read()
	}

	decoded = event.Event{Reason: e.reason, Initial: e.initial, Merged: e.merged, ScopeOf: s.registry.scopeOf, Origin: m}
	if e.new != nil {
		decoded.New, err = read(e.new)
	}
	switch {
	case e.old == nil || err != nil:
	case e.new != nil && needs.OnlyNew:
		decoded.Old = decoded.New
	default:
		decoded.Old, err = read(e.old)
	}
	if e.new == nil && e.old != nil && err == nil {
		if obj, whole := decoded.Old.(api.Object); whole && s.spec.Holding == Shared {
			decoded.Old = api.Copy(obj)
		}
		decoded.Old.SetResourceVersion(e.removedAt)
	}
	return decoded, err
}

// objectKind is what a queue would call a whole object: the kind that it states, or else the
// name of its Go type.
func (s *Source) objectKind() string {
	if s.spec.Type.Form.IsGeneric() {
		return s.resource.Load().Kind
	}
	return s.spec.Type.Go.Elem().Name()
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

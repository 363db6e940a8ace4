package cache

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clientcache "k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/store"
)

// From this backlog on, each object's updates are merged.
const farBehind = 1000

// A Mailbox is one handler on one View, and the events that wait for it. It has a
// goroutine only while there are any.
type Mailbox struct {
	view    *View
	handler clientcache.ResourceEventHandler
	name    string        // for people
	state   atomic.Uint32 // the syncState whose events the handler has returned from

	// lastGiven has an entry for each name whose newest event was skipped because its protobuf could not be
	// decoded. The entry is the last state of the object that the handler was given. Only drain uses lastGiven.
	lastGiven map[types.NamespacedName]*store.Entry

	mu       sync.Mutex
	events   []pendingEvent
	taken    int                          // events[0] is event number taken
	markers  int                          // how many of events are markers
	updates  map[types.NamespacedName]int // has the number of each object's last event, if it is an update that later ones may merge into
	calledAt time.Time                    // of the call in progress, or zero
	draining bool
	closed   bool
}

// A pendingEvent is an event that waits for its handler. With neither old nor new, it is a
// marker: once the handler has taken the events before the marker, the handler has reached a syncState.
type pendingEvent struct {
	old, new        *store.Entry
	removedAt       string // the version that caused a delete, if a change to the object did
	reason          event.Reason
	initial, merged bool
	reaches         syncState
	replayed        *atomic.Bool // is set when a marker is reached; may be nil
}

func (e pendingEvent) isMarker() bool { return e.old == nil && e.new == nil }

// AddHandler gives h an add for each object, and then every change.
func (v *View) AddHandler(h clientcache.ResourceEventHandler, name string) *Mailbox {
	m := &Mailbox{view: v, handler: h, name: name}
	v.source.change(func() {
		if v.closed {
			return
		}
		m.replayLocked(nil)
		v.changeMailboxesLocked(func() { v.mailboxes.add(m) })
	})
	return m
}

// replayLocked queues an add for each object, and then a marker. It needs Source.mu.
func (m *Mailbox) replayLocked(replayed *atomic.Bool) {
	for _, e := range m.view.objects.Sorted() {
		m.push(pendingEvent{new: e, initial: true})
	}
	m.push(pendingEvent{reaches: syncState(m.view.state.Load()), replayed: replayed})
}

// Resync queues an update that changes nothing for each object.
func (m *Mailbox) Resync() {
	m.view.source.change(func() {
		for _, e := range m.view.objects.Sorted() {
			m.push(pendingEvent{old: e, new: e})
		}
	})
}

// RemoveHandlers removes every handler.
func (v *View) RemoveHandlers() {
	v.source.change(func() {
		for m := range v.mailboxes.all {
			m.close()
		}
		v.changeMailboxesLocked(func() { v.mailboxes = orderedSet[Mailbox]{} })
	})
}

// changeMailboxesLocked needs Source.mu.
func (v *View) changeMailboxesLocked(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
	v.source.registry.notifyProgress()
}

// Remove drops the handler and its waiting events. It does not wait for a call in progress.
func (m *Mailbox) Remove() {
	m.close()
	v := m.view
	v.source.change(func() {
		v.changeMailboxesLocked(func() { v.mailboxes.remove(m) })
	})
}

// HasSynced reports whether the handler has returned from the events of the first list.
func (m *Mailbox) HasSynced() bool { return syncState(m.state.Load()) == synced }

func (m *Mailbox) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closeLocked()
}

func (m *Mailbox) closeLocked() { m.closed, m.events, m.markers, m.updates = true, nil, 0, nil }

// push queues an event.
func (m *Mailbox) push(e pendingEvent) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed || m.mergeLocked(e) {
		return
	}
	switch {
	case e.isMarker() && !m.draining:
		m.reach(e)
		return
	case e.isMarker():
		m.markers++
	}
	m.events = append(m.events, e)
	if !m.draining {
		m.startLocked()
	}
}

func (m *Mailbox) startLocked() {
	m.draining = m.view.source.registry.Group.Go(m.drain)
	if !m.draining {
		m.closeLocked() // The client has stopped.
	}
}

// mergeLocked merges an update into the object's last waiting event, if that event is also an update.
func (m *Mailbox) mergeLocked(e pendingEvent) bool {
	if e.old == nil || e.new == nil {
		if e.old != nil {
			delete(m.updates, e.old.Key)
		}
		return false
	}
	if number, ok := m.updates[e.new.Key]; ok && number >= m.taken {
		last := &m.events[number-m.taken]
		last.new, last.merged = e.new, true
		return true
	}
	if len(m.events) >= farBehind {
		if m.updates == nil {
			m.updates = map[types.NamespacedName]int{}
		}
		m.updates[e.new.Key] = m.taken + len(m.events)
	}
	return false
}

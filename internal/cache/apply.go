package cache

import (
	"cmp"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/store"
)

// This file applies a Source's changes to a View. Every function in it needs Source.mu.

// A step is a change as one View sees it.
type step struct {
	cause     store.Change
	was, is   *store.Entry // what reads find under the name, readable or not; nil if nothing
	delivered *store.Entry // what handlers were last given
	// Handlers are told of a silent step, and subscribers are not. A step is silent if its batch is,
	// or if a Transform has removed the whole change but the version.
	silent bool
}

// applyLocked applies a batch to the View. Filters and index functions run first, while reads can still go
// on. Reads are then blocked only while the tables change. Handlers and subscribers are told last.
func (v *View) applyLocked(b *batch) {
	steps := make([]step, 0, len(b.changes))
	for _, c := range b.changes {
		s := v.filterLocked(c)
		if s.was == s.is {
			continue
		}
		s.silent = b.silent || v.source.transform != nil && differsOnlyInVersion(s.was, s.is)
		steps = append(steps, s)
		for _, x := range v.indexes {
			x.prepareLocked(s)
		}
	}

	wake := wakeups{kind: v.source.kindName()}
	filled := v.commitLocked(steps, b.health, &wake)
	for _, s := range steps {
		if !s.silent {
			v.topics.markChange(&wake, s)
		}
	}
	v.announceLocked(steps, b.initial || filled)

	source := v.source
	if len(wake.topics) > 0 {
		source.notices = append(source.notices, wake.deliver)
	}
	if v.follower != nil {
		delta := v.deltaLocked(steps)
		source.notices = append(source.notices, func() { v.follower(delta) })
	}
	if v.health.failing.Len() > 0 || v.health.overall.err != nil {
		source.registry.failuresShown.Add(1)
	}
	if len(b.health) > 0 || v.selection != nil {
		source.registry.notifyProgress()
	}
}

// filterLocked puts a change through the View's own filters.
func (v *View) filterLocked(c store.Change) step {
	s := step{cause: c, is: c.Entry, delivered: v.objects.Get(c.Key)}
	s.was = cmp.Or(v.unreadable.Get(c.Key), s.delivered)
	kept := true
	switch {
	case c.Body == nil:
		s.is = nil
	case v.selection != nil && v.selection.condition.unavailable != nil:
		s.is, s.cause.Reason = nil, event.Unavailable
	case v.selection != nil && !v.selection.names.Get(c.Key.Namespace):
		kept = false
	case v.filter != nil && c.Body.Err() == nil:
		err := v.source.callWith(c.Entry, "ObjectFilter", func(obj api.Object) { kept = v.filter(obj) })
		if err != nil {
			s.is = c.With(unreadableBody{cause: err, labels: c.Body.Labels()})
		}
	}
	if !kept {
		s.is, s.cause.Reason = nil, event.LeftFilter
	}
	return s
}

// commitLocked changes all that reads see, in one hold of View.mu. It reports whether a Partition
// has become available.
func (v *View) commitLocked(steps []step, changed []partitionHealth, wake *wakeups) (filled bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, s := range steps {
		good, bad := s.tables()
		v.objects.Set(s.cause.Key, good)
		v.unreadable.Set(s.cause.Key, bad)
		v.byLabel.replace(s.delivered, good)
	}
	for _, x := range v.indexes {
		x.commitLocked(wake)
	}

	h := &v.health
	before := h.coverage()
	h.partitions = v.source.partitions.Len()
	if v.selection != nil {
		h.overall = v.selectionConditionLocked()
	}
	for _, change := range changed {
		if h.update(change) {
			v.topics.markNamespace(wake, change.partition.namespace)
			filled = filled || change.unavailable == nil
		}
	}
	after := h.coverage()
	if after == before {
		return filled
	}
	v.topics.markNamespace(wake, "")
	if before == nothing || after == nothing {
		v.topics.markAll(wake)
	}
	for _, x := range v.indexes {
		x.topics.markAll(wake)
	}
	return filled
}

// tables returns the entries that the step leaves in View.objects and View.unreadable. An object that
// becomes unreadable has not been deleted, so its last readable state stays in View.objects.
func (s step) tables() (good, bad *store.Entry) {
	switch {
	case s.is == nil || s.is.Body.Err() == nil:
		return s.is, nil
	case s.replaces():
		return nil, s.is
	}
	return s.delivered, s.is
}

// replaces reports whether another object has taken the name.
func (s step) replaces() bool {
	return s.delivered != nil && s.cause.UID != "" && s.cause.UID != s.delivered.UID
}

// change describes the step for a subscriber. When an object leaves the View with its namespace,
// the Change has no version. When the object comes back, the Change has the object's old version,
// so a queue must have forgotten the key's own versions when the object left.
func (s step) change() run.Change {
	c := run.Change{NamespacedName: s.cause.Key}
	if s.was == nil || s.was.Version != s.cause.Version {
		c.Version = run.Version{UID: s.cause.UID, ResourceVersion: s.cause.Version}
	}
	return c
}

// announceLocked gives each handler the steps' events, and then the View's syncState if
// the View has just reached it.
func (v *View) announceLocked(steps []step, initial bool) {
	was, now := syncState(v.state.Load()), v.health.state()
	for m := range v.mailboxes.all {
		for _, s := range steps {
			s.announce(m, initial)
		}
		if now > was {
			m.push(pendingEvent{reaches: now})
		}
	}
	v.state.Store(uint32(max(was, now)))
}

func (s step) announce(m *Mailbox, initial bool) {
	switch good, _ := s.tables(); {
	case good == s.delivered:
	case s.delivered == nil:
		m.push(pendingEvent{new: good, initial: initial})
	case s.replaces():
		m.push(pendingEvent{old: s.delivered, reason: event.Gone})
		if good != nil {
			m.push(pendingEvent{new: good})
		}
	case good != nil:
		m.push(pendingEvent{old: s.delivered, new: good})
	case s.cause.Version == s.delivered.Version: // The object left the View because its namespace did.
		m.push(pendingEvent{old: s.delivered, reason: s.cause.Reason})
	default:
		m.push(pendingEvent{old: s.delivered, reason: s.cause.Reason, removedAt: s.cause.Version})
	}
}

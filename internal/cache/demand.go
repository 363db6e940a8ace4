package cache

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/store"
)

// An on-demand Source holds only the names that keys subscribe to. Its Partitions watch metadata
// and list nothing. This file keeps those names in step with the watch and with writes, ondemand.go
// reads them for a fetch, and recheck.go reads them again in place of a list.
//
// A demanded name is in one of three states:
//
//	unread    No read has succeeded yet. The store has nothing, or a placeholder.
//	current   The store has the object, or has nothing because the object is absent.
//	outdated  An event has put a placeholder in the store, and woken the subscribers.
//
// A fetch reads any name that is not current. So reads happen in runs, where their errors are
// retried, and an object that changes often is read only as often as it is used.

// A demand is a name that some key subscribes to. It is guarded by Source.mu.
type demand struct {
	wasRead  bool
	activity uint64      // counts the events, writes and reads of the name, so that a read can tell if it was overtaken
	reading  *sharedRead // nil unless a fetch is reading the name
}

// isPlaceholder reports whether e stands for a version that has yet to be read.
func isPlaceholder(e *store.Entry) bool {
	if e == nil {
		return false
	}
	_, ok := e.Body.(noBody)
	return ok
}

func (s *Source) isCurrentLocked(key types.NamespacedName) bool {
	p := s.partitionOfLocked(key.Namespace)
	if p == nil {
		return false
	}
	d := p.demands.Get(key)
	return d != nil && d.wasRead && !isPlaceholder(p.store.Objects().Get(key))
}

// coversLocked reports whether the Partition keeps track of a name in its namespace.
func (p *Partition) coversLocked(key types.NamespacedName) bool {
	return !p.source.spec.OnDemand || p.demands.Get(key) != nil
}

// noteActivityLocked counts an event or a write for a demanded name. It reports whether the store tracks the
// name, and so must be given the event or the write.
func (p *Partition) noteActivityLocked(key types.NamespacedName) bool {
	if d := p.demands.Get(key); d != nil {
		d.activity++
	}
	return p.coversLocked(key)
}

// observeLocked applies an event.
func (p *Partition) observeLocked(e *store.Entry, deleted bool) []store.Change {
	if !p.noteActivityLocked(e.Key) && !deleted { // A tombstone may still await the delete of a name that was dropped.
		p.store.Bookmark(e.Version)
		return nil
	}
	if p.source.spec.OnDemand {
		e = e.With(noBody{})
	}
	return p.store.Observe(e, deleted)
}

// wroteLocked applies the result of a write.
func (p *Partition) wroteLocked(e *store.Entry) []store.Change {
	if !p.noteActivityLocked(e.Key) {
		return nil
	}
	if d := p.demands.Get(e.Key); d != nil && !d.wasRead {
		e = e.With(noBody{}) // A later write may have returned before the name was demanded.
	}
	return p.store.Wrote(e)
}

// unwanted is called when the last subscriber to an object has left. A queue may be holding its own lock,
// so a goroutine does the work.
func (v *View) unwanted(key types.NamespacedName) {
	if s := v.source; s.spec.OnDemand {
		s.registry.Group.Go(func(context.Context) { s.dropIfUnwanted(key) })
	}
}

// dropIfUnwanted lets go of a name, unless a key subscribes to it.
func (s *Source) dropIfUnwanted(key types.NamespacedName) {
	s.change(func() {
		for v := range s.views.all {
			if v.topics.has(key) {
				return
			}
		}
		if p := s.partitionOfLocked(key.Namespace); p != nil {
			p.demands.Delete(key)
			s.publishLocked(&batch{changes: p.store.Forget(key), silent: true})
		}
	})
}

// wakeLocked wakes the keys that subscribe to a name, although the store shows no change to it.
func (s *Source) wakeLocked(key types.NamespacedName) {
	wake := wakeups{kind: s.kindName()}
	for v := range s.views.all {
		v.topics.mark(&wake, key.Namespace, objectName(key.Name), run.Change{NamespacedName: key})
	}
	s.notices = append(s.notices, wake.deliver)
}

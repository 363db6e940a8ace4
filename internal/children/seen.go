package children

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/store"
	"github.com/reconq/reconq/internal/write"
)

// A reconciler that finds no Secret generates a password, so its wanted object depends on what it read. Ensure
// therefore changes a child only if the child is still what the run has seen.

// A sighting is a child as a run has seen it. The zero value is the sighting of its absence.
type sighting struct {
	entry   *store.Entry // what the cache held
	written api.Object   // or a private copy of what the run's own Ensure stored
	// refused is true once Ensure has found the sighting out of date. The run's next read then replaces it.
	refused bool
}

func (s sighting) object() (api.Object, error) {
	if s.entry == nil {
		return s.written, nil
	}
	return s.entry.Body.Read()
}

// reads are one run's sightings of one Set's children. The first read of a name counts, since the wanted object
// may already depend on it. A nil *reads stands for a call outside a run, and notes nothing.
type reads struct {
	mu     sync.Mutex
	owners map[ownerID]*ownersReads
}

type ownersReads struct {
	names     map[types.NamespacedName]sighting
	hasListed bool // Fetch has been called, so a name that is not in names was seen to be absent.
}

// readsOf returns nil outside a run.
func (s *Set) readsOf(ctx context.Context) *reads {
	record := run.From(ctx)
	if record == nil {
		return nil
	}
	locals := record.Locals()
	if locals == nil {
		return nil
	}
	r, _ := locals.LoadOrStore(s, new(reads))
	return r.(*reads)
}

// with calls f with the reads of one owner's children, unless r is nil.
func (r *reads) with(id ownerID, f func(*ownersReads)) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.owners == nil {
		r.owners = map[ownerID]*ownersReads{}
	}
	if r.owners[id] == nil {
		r.owners[id] = &ownersReads{names: map[types.NamespacedName]sighting{}}
	}
	f(r.owners[id])
}

func (o *ownersReads) note(key types.NamespacedName, e *store.Entry) {
	if s, ok := o.names[key]; s.refused || !ok && !o.hasListed {
		o.names[key] = sighting{entry: e}
	}
}

// noteOne notes the result of Get. e is nil if the child was absent.
func (r *reads) noteOne(id ownerID, key types.NamespacedName, e *store.Entry) {
	r.with(id, func(o *ownersReads) { o.note(key, e) })
}

// noteAll notes the result of Fetch.
func (r *reads) noteAll(id ownerID, entries []*store.Entry) {
	r.with(id, func(o *ownersReads) {
		for _, e := range entries {
			o.note(e.Key, e)
		}
		for key := range o.names {
			o.note(key, nil)
		}
		o.hasListed = true
	})
}

// recall returns what the run has seen of a name. If the run has not read it, that is the cached entry.
func (r *reads) recall(id ownerID, key types.NamespacedName, cached *store.Entry) (s sighting) {
	r.with(id, func(o *ownersReads) {
		if _, ok := o.names[key]; !ok {
			o.note(key, cached)
		}
		s = o.names[key]
	})
	return s
}

// see replaces what the run has seen of the child.
func (c *child) see(s sighting) {
	c.seen = s
	c.reads.with(c.owner.id, func(o *ownersReads) { o.names[c.Key] = s })
}

// hasSeen reports whether the run has seen the stored child, apart from its status and the run's own changes.
// stored is nil if the child is absent.
func (c *child) hasSeen(ctx context.Context, stored api.Object) bool {
	if c.reads == nil {
		return true
	}
	seen, err := c.seen.object()
	switch {
	case err != nil:
		return false
	case seen == nil || stored == nil:
		return seen == nil && stored == nil
	case stored.GetResourceVersion() != "" && c.OwnSuccessor(ctx, seen) == stored.GetResourceVersion():
		return true
	}
	was, is := write.ContentOf(seen), write.ContentOf(stored)
	delete(was, "status")
	delete(is, "status")
	return mergepatch.Equal(was, is)
}

var errUnseen = errors.New("it is not as this run has read it, so the wanted object may be out of date")

// refuseUnseen returns the conflict that has the queue run the key again, now that the cache shows the child.
func (c *child) refuseUnseen() error {
	c.seen.refused = true
	c.see(c.seen)
	return run.Uncounted(c.Conflict(errUnseen))
}

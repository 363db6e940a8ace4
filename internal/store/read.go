package store

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/event"
)

// This file serves a cache that reads its objects one by one, and lists none.

// Read applies a name's state as the server has just shown it. The request must have been sent after
// the Store last heard of the name. An entry with no Body says that the name was free at its version.
// As after a write, the watch is ignored for that name until it has reached the entry's version.
func (s *Store) Read(e *Entry) []Change {
	if e.Body == nil {
		changes := s.Forget(e.Key)
		s.notePending(e)
		return changes
	}
	e = s.orHeld(e)
	s.pendingWrites.Delete(e.Key)
	s.notePending(e)
	if s.objects.Get(e.Key) == e {
		return nil
	}
	s.objects.Set(e.Key, e)
	return []Change{{Entry: e}}
}

// Forget lets go of a name's object, and of any write to it that the watch has yet to reach.
func (s *Store) Forget(key types.NamespacedName) []Change {
	s.pendingWrites.Delete(key)
	return s.put(removal(key, "", event.Unknown))
}

// ListHeld makes the list in progress consist of the objects that the Store holds.
func (s *Store) ListHeld() {
	for e := range s.objects.In("") {
		s.listing.Set(e.Key, e)
	}
}

// Package store orders the lists, the events and a client's own writes for one watch.
// It has no I/O, clock, goroutine or lock: each call returns the changes that it made,
// in the order of their keys.
package store

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/shrink"
)

// A Store holds the server's objects as of its cursor, except that the names which this client
// has since written or deleted are ahead of the cursor. The zero value is empty,
// and not ready.
type Store struct {
	// Selective is true if an object can leave the watch's selectors and still exist.
	// Filtered is true if an object may be missing for another reason: a filter rejects it, nobody
	// demands it, or it has yet to enter the selectors. Set both before use.
	Selective, Filtered bool
	// SameContents compares two bodies of one version of an object. Set it before use too.
	SameContents func(a, b Body) bool

	objects Table
	ready   bool   // objects is complete.
	ordered bool   // The server's versions can be compared.
	cursor  string // the version of the last list, event or bookmark
	newest  string // the highest of the cursor and our own writes

	listing     *Table // the list in progress, or nil
	latestLists int    // how many lists of the latest state have been begun
	listNumber  int    // which of them is in progress, from 1; zero for any other list
	// After a restore of the server, a held version says nothing of an object's age until the list
	// of this number, or a later list, has ended. The number is zero at any other time.
	trustedFrom int

	pendingWrites shrink.Map[types.NamespacedName, pendingWrite]
	tombstones    shrink.Map[identity, tombstone]
}

// Ready reports whether the Store holds a complete list.
func (s *Store) Ready() bool { return s.ready }

// Objects returns the objects, for reading.
func (s *Store) Objects() *Table { return &s.objects }

// Newest returns the highest version that the Store has seen, or "" if it is not ready
// or versions cannot be compared.
func (s *Store) Newest() string {
	if !s.ordered {
		return ""
	}
	return s.newest
}

// holdsVersion reports whether the Store certainly holds e's version of the object.
func (s *Store) holdsVersion(e *Entry) bool {
	return s.ordered && s.trustedFrom == 0 && sameVersion(s.objects.Get(e.Key), e)
}

// sameVersion reports whether held, which may be nil, is the same version of the same object as e.
func sameVersion(held, e *Entry) bool {
	return held != nil && held.UID == e.UID && held.Version == e.Version
}

// orHeld returns the held entry if it has e's version and contents, and otherwise e.
func (s *Store) orHeld(e *Entry) *Entry {
	if held := s.objects.Get(e.Key); held != e && sameVersion(held, e) && s.SameContents(held.Body, e.Body) {
		return held
	}
	return e
}

// BeginList is called before a list is requested. If latest is true, the list will hold
// every write that has returned. Otherwise the list will be no older than Newest.
func (s *Store) BeginList(latest bool) {
	if !s.ready {
		s.ForgetWrites() // No reader has seen these writes, and a first list includes them.
	}
	s.listing, s.listNumber = new(Table), 0
	if latest {
		s.latestLists++
		s.listNumber = s.latestLists
	}
}

// Item adds an entry to the list in progress. An unchanged object keeps its entry, so that a
// relist does not hold everything twice.
func (s *Store) Item(e *Entry) {
	if e.Body != nil {
		s.listing.Set(e.Key, s.orHeld(e))
	}
}

// Listing reports whether a list is in progress.
func (s *Store) Listing() bool { return s.listing != nil }

// AbandonList lets go of the list in progress, if there is one.
func (s *Store) AbandonList() { s.listing = nil }

// EndList makes the Store equal to the list, except for our own later writes.
func (s *Store) EndList(version string) (changes []Change) {
	list := s.listing
	s.listing, s.ready, s.ordered = nil, true, IsOrdered(version)
	s.cursor, s.newest = version, version
	s.overlayWrites(list)

	vanished := s.vanished()
	if s.Filtered {
		vanished = event.Unknown // A list leaves out what the filter rejects.
	}
	changes = slices.Grow(changes, max(list.Len()-s.objects.Len(), 0))
	for held := range s.objects.In("") {
		if listed := list.Get(held.Key); listed == nil {
			changes = append(changes, removal(held.Key, "", vanished))
		} else if listed != held {
			list.Set(held.Key, s.orHeld(listed)) // A write may have brought the listed version since.
		}
	}
	for listed := range list.In("") {
		if s.objects.Get(listed.Key) != listed {
			changes = append(changes, Change{Entry: listed})
		}
	}
	s.objects = *list
	if s.listNumber >= s.trustedFrom {
		s.trustedFrom = 0
	}
	slices.SortFunc(changes, func(a, b Change) int { return CompareKeys(a.Key, b.Key) })
	return changes
}

// Observe applies a watch event.
func (s *Store) Observe(e *Entry, deleted bool) []Change {
	s.Bookmark(e.Version)
	switch {
	case s.isStale(e, deleted):
		return nil
	case deleted:
		return s.put(removal(e.Key, e.Version, s.vanished()))
	}
	return s.put(Change{Entry: e, Reason: event.LeftFilter})
}

// Bookmark notes that the watch has reached a version.
func (s *Store) Bookmark(version string) {
	s.cursor = later(s.cursor, version)
	s.newest = later(s.newest, version)
}

// Empty drops everything, the list in progress included, and makes the Store not ready.
func (s *Store) Empty(reason event.Reason) (changes []Change) {
	for _, e := range s.objects.Sorted() {
		changes = append(changes, removal(e.Key, "", reason))
	}
	*s = Store{Selective: s.Selective, Filtered: s.Filtered, SameContents: s.SameContents, latestLists: s.latestLists}
	return changes
}

// Reset starts over from a server whose versions have gone back. The held objects stay until
// the next list of the latest state, and until then the result of any write replaces them.
func (s *Store) Reset() {
	const first = "1"
	s.ForgetWrites()
	s.cursor, s.newest, s.trustedFrom = first, first, s.latestLists+1
}

// put applies c, unless it changes nothing.
func (s *Store) put(c Change) []Change {
	switch {
	case c.Body == nil && s.objects.Get(c.Key) != nil:
		s.objects.Set(c.Key, nil)
	case c.Body != nil && !s.holdsVersion(c.Entry):
		s.objects.Set(c.Key, c.Entry)
	default:
		return nil
	}
	return []Change{c}
}

// vanished is the reason for an object that the server no longer shows.
func (s *Store) vanished() event.Reason {
	if s.Selective {
		return event.Unknown
	}
	return event.Gone
}

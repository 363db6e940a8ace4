package store

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/event"
)

// This file orders a client's own writes against its watch. A write's result goes
// straight into the Store, and the watch is ignored for that name until it has caught
// up. The alternative, to make reads wait for the watch, blocks workers for as long as
// the watch lags, and for ever if the write is outside its selector.

// A pendingWrite is the result of a write that the watch has not yet reported.
type pendingWrite struct {
	entry *Entry
	list  int // Store.latestLists when the write returned. A list with a higher number includes the write.
}

// A tombstone records an object that this client knows to be gone. The server gives no version for a
// deletion, so the object is remembered by its name and UID.
type tombstone struct {
	list        int
	awaitsEvent bool      // The object was held, so the watch will report its end.
	swept       time.Time // when Sweep first found it awaiting no event
}

// An identity has the name beside the UID, because a caller may pass the UID of a different object.
type identity struct {
	key types.NamespacedName
	uid types.UID
}

// tombstoneMemory is how long a tombstone that awaits no event is kept while the watch makes progress. The
// watch may still report an object that entered the selector just before it was deleted.
const tombstoneMemory = time.Minute

// A WriteToken is what a Store knew before a write was sent. The zero value says that the
// Store knew nothing.
type WriteToken struct {
	// Held is the name's latest entry, or nil if it had none.
	Held *Entry

	// These are empty unless the Store was ready and ordered.
	newest string
	known  string // the version up to which the Store had heard of every change to the name
	lists  int
}

// BeginWrite is called before a write to a name is sent.
func (s *Store) BeginWrite(key types.NamespacedName) WriteToken {
	token := WriteToken{Held: s.objects.Get(key), newest: s.Newest(), lists: s.latestLists}
	if s.ordered {
		token.known = s.cursor
	}
	if pending, ok := s.pendingWrites.Lookup(key); ok {
		token.known = later(token.known, pending.entry.Version)
		if pending.entry.Body != nil {
			token.Held = pending.entry
		}
	}
	return token
}

// Ordered reports whether the Store was ready, and could compare the server's versions.
func (t WriteToken) Ordered() bool { return t.newest != "" }

// Missed reports whether, before the write was sent, the Store had not yet heard of the given version of the
// object.
func (t WriteToken) Missed(version string) bool { return After(version, t.known) }

// DetectRestore reports whether the version in a write's reply proves that the server has been restored:
// the version is lower than the object's before the write, or the write made it (isNew) and it is no
// higher than a version that the Store had already seen.
func (s *Store) DetectRestore(t WriteToken, version string, isNew bool) bool {
	if t.newest == "" || t.lists != s.latestLists || s.trustedFrom != 0 || !IsOrdered(version) {
		return false
	}
	return isNew && !After(version, t.newest) || t.Held != nil && After(t.Held.Version, version)
}

// Wrote applies the result of a write. An entry with no Body has left the selectors or
// the filter.
func (s *Store) Wrote(e *Entry) []Change {
	if _, gone := s.tombstones.Lookup(identity{key: e.Key, uid: e.UID}); gone {
		e = e.With(nil) // The object has since been deleted, but the reply still outdates every earlier event.
	}
	if !s.notePending(e) || !s.ready {
		return nil
	}
	return s.put(Change{Entry: e, Reason: event.LeftFilter})
}

// tracksWrites reports whether a write must be remembered. A Store that is neither ready nor listing
// need not remember one, because its next list is of the latest state and so includes the write.
func (s *Store) tracksWrites() bool { return s.ordered || !s.ready && s.listing != nil }

// notePending records e as a pending write, and reports true, if e is later than everything that the Store
// knows of e's name.
func (s *Store) notePending(e *Entry) bool {
	if !s.tracksWrites() || !IsOrdered(e.Version) || s.ready && !After(e.Version, s.cursor) {
		return false
	}
	if pending, ok := s.pendingWrites.Lookup(e.Key); ok && !After(e.Version, pending.entry.Version) {
		return false
	}
	s.pendingWrites.Set(e.Key, pendingWrite{entry: e, list: s.latestLists})
	s.newest = later(s.newest, e.Version)
	return true
}

// Deleted applies the knowledge that the object with this UID is gone, and so is the object that
// the token holds. seen is a version that the object with this UID had. Both uid and seen may be empty.
func (s *Store) Deleted(t WriteToken, key types.NamespacedName, uid types.UID, seen string) []Change {
	if !s.tracksWrites() {
		return nil
	}
	s.addTombstone(identity{key: key, uid: uid}, seen)
	upTo := seen // Whatever had the name at or before this version is gone too.
	if t.Held != nil {
		s.addTombstone(identity{key: key, uid: t.Held.UID}, t.Held.Version)
		if !After(upTo, t.Held.Version) {
			upTo = t.Held.Version
		}
	}
	isGone := func(e *Entry) bool {
		_, buried := s.tombstones.Lookup(identity{key: key, uid: e.UID})
		return buried || IsOrdered(upTo) && !After(e.Version, upTo)
	}

	s.notePending(&Entry{Key: key, Version: upTo})
	if pending, ok := s.pendingWrites.Lookup(key); ok && isGone(pending.entry) {
		pending.entry = pending.entry.With(nil)
		s.pendingWrites.Set(key, pending)
	}
	if held := s.objects.Get(key); held != nil && isGone(held) {
		return s.put(removal(key, "", event.Gone))
	}
	return nil
}

// addTombstone records that an object is gone, unless the watch has certainly reported the deletion already.
func (s *Store) addTombstone(id identity, seen string) {
	held := s.objects.Get(id.key)
	isHeld := held != nil && held.UID == id.uid
	seesAll := !s.Selective && !s.Filtered
	reported := s.ready && !isHeld && seesAll && IsOrdered(seen) && !After(seen, s.cursor)
	if _, known := s.tombstones.Lookup(id); id.uid != "" && !reported && !known {
		s.tombstones.Set(id, tombstone{list: s.latestLists, awaitsEvent: isHeld})
	}
}

// isStale reports whether a watch event is older than one of the client's own writes. It also
// forgets the pending write or the tombstone that the event has caught up with.
func (s *Store) isStale(e *Entry, deleted bool) bool {
	id := identity{key: e.Key, uid: e.UID}
	stone, gone := s.tombstones.Lookup(id)
	switch {
	case gone && deleted && s.Selective: // It may only have left the selector, and come back.
		stone.awaitsEvent = false
		s.tombstones.Set(id, stone)
	case gone && deleted:
		s.tombstones.Delete(id)
	}
	if pending, ok := s.pendingWrites.Lookup(e.Key); ok {
		if After(pending.entry.Version, e.Version) {
			return true
		}
		s.pendingWrites.Delete(e.Key)
		if pending.entry.Version == e.Version && !deleted {
			return true
		}
	}
	return gone && !deleted
}

// overlayWrites applies to a list the writes that came after the list was taken, and forgets the
// writes that the list includes.
func (s *Store) overlayWrites(list *Table) {
	for key, pending := range s.pendingWrites.All() {
		switch e := pending.entry; {
		case pending.list < s.listNumber || !After(e.Version, s.cursor):
			s.pendingWrites.Delete(key)
			continue
		case e.Body == nil:
			list.Set(key, nil)
		default:
			list.Set(key, e)
		}
		s.newest = later(s.newest, pending.entry.Version)
	}
	for id, stone := range s.tombstones.All() {
		if stone.list < s.listNumber || !s.ordered {
			s.tombstones.Delete(id)
			continue
		}
		listed := list.Get(id.key)
		isListed := listed != nil && listed.UID == id.uid
		if isListed {
			list.Set(id.key, nil)
		}
		s.tombstones.Set(id, tombstone{list: stone.list, awaitsEvent: isListed})
	}
}

// Sweep forgets the pending writes and tombstones that no event will clear, such as a write to an object
// outside the selector. It is called when the watch has shown that it works.
func (s *Store) Sweep(now time.Time) {
	for key, pending := range s.pendingWrites.All() {
		if !After(pending.entry.Version, s.cursor) {
			s.pendingWrites.Delete(key)
		}
	}
	for id, stone := range s.tombstones.All() {
		switch {
		case stone.awaitsEvent:
		case stone.swept.IsZero():
			stone.swept = now
			s.tombstones.Set(id, stone)
		case now.Sub(stone.swept) >= tombstoneMemory:
			s.tombstones.Delete(id)
		}
	}
}

// Marks returns how many pending writes and tombstones the Store has.
func (s *Store) Marks() int { return s.pendingWrites.Len() + s.tombstones.Len() }

// ForgetWrites drops every pending write and tombstone.
func (s *Store) ForgetWrites() {
	s.pendingWrites.Clear()
	s.tombstones.Clear()
}

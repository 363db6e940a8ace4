package informer

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/event"
)

// This file orders a client's own writes against its watches. A write's result
// goes straight into the store, and the watch is ignored for that name until it
// has caught up. The alternative, to make reads wait for the watch, blocks workers
// for as long as the watch lags, and for ever if the write is outside its selector.
//
// Every method here needs source.mu.

// An ownWrite is a name's state, which the watch has yet to reach.
type ownWrite[T Object] struct {
	change[T]
	list int // store.lists when the write returned; any later list includes it
}

// An ownDelete is an object that we know to be gone. The server gives no version
// for a deletion, so it is remembered by identity.
type ownDelete struct {
	list  int
	owed  bool      // it was cached, so the watch will report it
	swept time.Time // when it was first found not owed
}

// An identity has the name too, since a caller may give a UID that is another's.
type identity struct {
	key types.NamespacedName
	uid types.UID
}

func (e *entry[T]) identity() identity { return identity{e.key, e.uid} }

// deleteMemory is how long an ownDelete that is not owed is kept, while the watch
// makes progress. It covers an object that enters the selector just before its end.
const deleteMemory = time.Minute

// beginList is called before a list is requested.
func (f *feed[T]) beginList() {
	if f.lists++; !f.ready {
		f.store = store[T]{lists: f.lists} // nothing is shown that could go back
	}
}

// wrote applies the result of a write.
func (f *feed[T]) wrote(c change[T]) []change[T] {
	if _, gone := f.deleted.m[c.identity()]; gone || !f.getAhead(c) || !f.ready {
		return nil
	}
	return f.put(nil, c)
}

// getAhead records c, if it is later than all that is known of its name.
func (f *feed[T]) getAhead(c change[T]) bool {
	pastWatch := !f.ready || f.ordered && after(c.version, f.cursor)
	if !isOrdered(c.version) || !pastWatch {
		return false
	}
	if own, ok := f.ahead.m[c.key]; ok && !after(c.version, own.version) {
		return false
	}
	f.ahead.set(c.key, ownWrite[T]{c, f.lists})
	if after(c.version, f.newest) {
		f.newest = c.version
	}
	return true
}

// removed applies the knowledge that the object with this UID is gone, as is
// whatever had its name at or before the given version. seen is a version of that
// very object. Any of the three may be empty.
func (f *feed[T]) removed(key types.NamespacedName, uid types.UID, seen, version string) []change[T] {
	if f.ready && !f.ordered {
		return nil
	}
	cached := f.objects.get(key)
	held := cached != nil && cached.uid == uid
	reported := f.ready && !held && f.seesAll() && isOrdered(seen) && !after(seen, f.cursor)
	if _, known := f.deleted.m[identity{key, uid}]; uid != "" && !reported && !known {
		f.deleted.set(identity{key, uid}, ownDelete{list: f.lists, owed: held})
	}
	f.getAhead(removal[T](key, version, event.Gone))
	if held || cached != nil && isOrdered(version) && !after(cached.version, version) {
		return f.put(nil, removal[T](key, "", event.Gone))
	}
	return nil
}

// seesAll reports whether an object that leaves the store can never come back.
func (f *feed[T]) seesAll() bool { return f.keep == nil && !f.selectors.canBeLeft() }

// overtaken reports whether a watch event is older than what we did ourselves,
// and forgets what the event catches up with.
func (f *feed[T]) overtaken(e *entry[T], deleted bool) bool {
	own, gone := f.deleted.m[e.identity()]
	if gone && deleted {
		if own.owed = false; f.selectors.canBeLeft() {
			f.deleted.set(e.identity(), own)
		} else {
			f.deleted.delete(e.identity())
		}
	}
	if write, ok := f.ahead.m[e.key]; ok {
		if after(write.version, e.version) {
			return true
		}
		f.ahead.delete(e.key)
		if write.version == e.version && !deleted {
			return true
		}
	}
	return gone && !deleted
}

// overlay puts into a list what we did after it was taken, and forgets the rest.
func (f *feed[T]) overlay(list *table[T]) {
	for key, own := range f.ahead.m {
		if own.list < f.lists || !after(own.version, f.cursor) {
			f.ahead.delete(key)
			continue
		}
		if own.body == nil {
			list.set(key, nil)
		} else {
			list.set(key, own.entry)
		}
		if after(own.version, f.newest) {
			f.newest = own.version
		}
	}
	for id, own := range f.deleted.m {
		if own.list < f.lists || !f.ordered {
			f.deleted.delete(id)
		} else {
			f.deleted.set(id, ownDelete{list: own.list})
		}
	}
	if len(f.deleted.m) == 0 {
		return
	}
	for e := range list.in("") {
		if own, gone := f.deleted.m[e.identity()]; gone {
			own.owed = true
			f.deleted.set(e.identity(), own)
			list.set(e.key, nil)
		}
	}
}

// sweep forgets what no event will clear, such as a write outside the selector.
func (f *feed[T]) sweep() {
	for key, own := range f.ahead.m {
		if !after(own.version, f.cursor) {
			f.ahead.delete(key)
		}
	}
	for id, own := range f.deleted.m {
		switch {
		case own.owed:
		case own.swept.IsZero():
			own.swept = time.Now()
			f.deleted.set(id, own)
		case time.Since(own.swept) >= deleteMemory:
			f.deleted.delete(id)
		}
	}
}

// rewind starts over from a server whose versions have gone back, as after a
// restore. Its watches would say nothing until it had caught up.
func (f *feed[T]) rewind() {
	const first = "1"
	f.store = store[T]{objects: f.objects, ready: true, ordered: true, cursor: first, newest: first, lists: f.lists}
	f.abort(errRelist)
}

package cache

import (
	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// Every object is decoded when it arrives, to see that it can be. Decoding is most of what
// a packed cache costs, so that object is not thrown away: one reader is given it.

// A spare is the object that was decoded when an entry arrived, if the entry does not
// hold that itself.
type spare struct {
	entry *store.Entry
	obj   api.Object
}

// take returns the spare object if it is e's and nobody has taken it, and otherwise nil.
func (s *spare) take(e *store.Entry) (obj api.Object) {
	if s.entry == e {
		obj, s.obj = s.obj, nil
	}
	return obj
}

// objectOf returns e's object for one reader.
func (s *spare) objectOf(e *store.Entry) api.Object {
	if obj := s.take(e); obj != nil {
		return obj
	}
	return e.Body.Object()
}

// earlyKeys are one Index's keys for the items of a list in progress. Their spare objects
// cannot be kept until the list ends, but their keys can.
type earlyKeys struct {
	index *Index
	keys  map[*store.Entry]indexKeys
}

// addLocked gives a spare object to an Index that is sure to need it. It needs Source.mu.
func (k *earlyKeys) addLocked(s *Source, decoded spare) {
	for _, v := range s.views {
		if k.index == nil && len(v.indexes) > 0 && v.filter == nil && v.selection == nil {
			*k = earlyKeys{index: v.indexes[0], keys: map[*store.Entry]indexKeys{}}
		}
	}
	if k.index != nil && decoded.obj != nil && !k.index.view.closed {
		k.keys[decoded.entry] = k.index.keysOf(decoded.entry, &decoded)
	}
}

package cache

import (
	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// An Effect compares a write's outcome with what the caches held before the write was sent.
//
// A write's result goes straight into the caches, so the event for the write may also cover other writers'
// changes that the watch had not yet delivered. A run may ignore the event as its own only if the event
// covers no such change.
type Effect struct {
	write   *Write
	outcome Outcome
}

// HidesChange reports whether some cache took the write's result without ever having seen base, the version
// that the write was made on. That cache's handlers have not been told of the change that made base.
func (f Effect) HidesChange(base string) bool {
	w, result := f.write, f.outcome.Result
	for p, token := range w.tokens {
		if token.Missed(base) && w.fills(result, p.source) {
			if matches, sure := p.source.selectors.match(result.Object); token.Held != nil || matches && sure {
				return true
			}
		}
	}
	return false
}

// Compare returns the newest version of the object that any cache held whole before the write, and the
// write's result in the same Go type. Both are nil if no cache held the whole object.
func (f Effect) Compare() (before, after api.Object) {
	w, result := f.write, f.outcome.Result
	var newest *store.Entry
	var source *Source
	for p, token := range w.tokens {
		s, e := p.source, token.Held
		whole := s.transform == nil && s.spec.Type.Form != api.Metadata
		if e != nil && whole && w.fills(result, s) && e.Body.Err() == nil && (newest == nil || store.After(e.Version, newest.Version)) {
			newest, source = e, s
		}
	}
	if newest == nil {
		return nil, nil
	}
	after, _, err := source.spec.Type.Decode(w.resource, result.Raw)
	if err != nil {
		return nil, nil
	}
	before, err = newest.Body.Read()
	if before == nil || err != nil {
		return nil, nil
	}
	return before, after
}

// Unchanged reports whether a cache already held the stored version, so that the write changed nothing.
func (f Effect) Unchanged() bool {
	for _, token := range f.write.tokens {
		if e := token.Held; e != nil && f.outcome.State == Stored && e.Version == f.outcome.ResourceVersion && token.Ordered() {
			return true
		}
	}
	return false
}

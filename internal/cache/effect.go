package cache

import (
	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// An Effect compares a write's outcome with what the caches held before the write was sent.
//
// A result goes straight into the caches, so its one event may also stand for changes by others that
// the watch had yet to bring. A run may ignore that event as its own only if the event does not.
type Effect struct {
	write   *Write
	outcome Outcome
}

// HidesChange reports whether the result, which was written on top of the version base, has taken
// a cache past a change that the cache had not reported.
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

// Compare returns an object as the most current whole cache held it before the write, and
// the result in the same Go type. Both are nil if no whole cache held the object.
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

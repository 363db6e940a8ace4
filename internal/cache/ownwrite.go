package cache

import (
	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// A write's result goes straight into the caches, so its one event may also stand for
// changes by others that the watch had yet to bring. It is a run's own only if it does not.

// HidesChange reports whether a result that was written on top of the version base takes a
// cache past a change that it has not reported.
func (w *Write) HidesChange(result Result, base string) bool {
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
// the result in the same Go type. They are nil if no such cache held it.
func (w *Write) Compare(result Result) (before, after api.Object) {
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
	return newest.Body.Object(), after
}

// Held reports whether a cache had the result's version before the write, which then changed nothing.
func (w *Write) Held(result Result) bool {
	for p, token := range w.tokens {
		if e := token.Held; e != nil && e.Version == result.Object.GetResourceVersion() && p.Newest() != "" {
			return true
		}
	}
	return false
}

package cache

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/store"
)

// A Write is one request that changes an object, from before it is sent until the caches
// show its result.
type Write struct {
	registry *Registry
	resource *api.Resource
	key      types.NamespacedName
	tokens   map[*Partition]store.WriteToken
}

// BeginWrite is called before a write is sent. The key has no name if the server is to
// choose one.
func (r *Registry) BeginWrite(resource *api.Resource, key types.NamespacedName) *Write {
	w := &Write{registry: r, resource: resource, key: key, tokens: map[*Partition]store.WriteToken{}}
	for _, p := range r.partitionsOf(resource, key) {
		p.change(func() { w.tokens[p] = p.store.BeginWrite(key) })
	}
	return w
}

// A State says what became of the object that a write was for.
type State uint8

// The states.
const (
	Unknown  State = iota // The write failed, and may or may not have been stored.
	Stored                // The object exists.
	Gone                  // The object is gone, and so is whatever a cache held under its name before the write.
	Replaced              // The object is gone, but another may have had its name since before the write.
	Conflict              // The server does not have the version on which the write was conditional.
)

// An Outcome is what a write has found out about its object.
type Outcome struct {
	State State
	// Version names the object. Its ResourceVersion is the one that is Stored, one that an object had
	// before it went, or the one in Conflict. Either part may be empty.
	run.Version
	// Result has no Object if the server did not send the object.
	Result Result
}

// End shows the write's outcome in every cache that it concerns.
func (w *Write) End(o Outcome) Effect {
	if obj := o.Result.Object; obj != nil {
		w.key = api.KeyOf(obj)
		w.detectRestore(o.Result)
	}
	switch o.State {
	case Stored:
		w.registry.noteWritten(w.resource, w.key, o.Version)
		if o.Result.Object != nil {
			w.show(o.Result)
		}
	case Gone:
		w.remove(o.Version, w.tokens)
	case Replaced:
		w.remove(o.Version, nil)
	case Conflict:
		w.conflicted(o.ResourceVersion)
	}
	return Effect{write: w, outcome: o}
}

// A Result is the object with which the server answered a write.
type Result struct {
	Raw    api.Raw
	Object api.Object // Raw, decoded; it is only read
	Form   api.Form   // of the Go type that was asked for
	IsNew  bool       // The write certainly made this version.
}

// fills reports whether the result has all that a Source holds of an object.
func (w *Write) fills(result Result, s *Source) bool {
	form := s.spec.Type.Form
	switch {
	case s.spec.Target.Version != w.resource.Version:
		return false
	case result.Form == api.Metadata:
		return form == api.Metadata
	}
	return !result.Raw.Proto || form.HasProto()
}

// show puts a result in every cache that it can fill.
func (w *Write) show(result Result) {
	written := store.NewEntry(result.Object)
	for _, p := range w.registry.partitionsOf(w.resource, w.key) {
		if !w.fills(result, p.source) {
			continue
		}
		e := written
		matches, sure := p.source.selectors.match(result.Object)
		if matches {
			var err error
			e, err = p.source.entryOf(result.Raw)
			if err != nil {
				continue // The reply has no name, as that to a review has none.
			}
		}
		p.changeByWrite(func() []store.Change {
			if !sure && p.store.Objects().Get(e.Key) == nil {
				return nil
			}
			return p.wroteLocked(e)
		})
	}
}

// remove takes an object out of every cache, and with it the objects that the tokens hold.
func (w *Write) remove(v run.Version, tokens map[*Partition]store.WriteToken) {
	for _, p := range w.registry.partitionsOf(w.resource, w.key) {
		p.changeByWrite(func() []store.Change {
			if !p.noteActivityLocked(w.key) {
				return nil
			}
			return p.store.Deleted(tokens[p], w.key, v.UID, v.ResourceVersion)
		})
	}
}

func (p *Partition) changeByWrite(do func() []store.Change) {
	p.change(func() {
		p.source.publishLocked(&batch{changes: do()})
		if p.stopped {
			p.store.ForgetWrites() // No watch will ever clear them.
		}
	})
}

func (w *Write) detectRestore(result Result) {
	for p, token := range w.tokens {
		restored := false
		p.change(func() { restored = p.store.DetectRestore(token, result.Object.GetResourceVersion(), result.IsNew) })
		if restored {
			p.Restored()
			return
		}
	}
}

// A conflict is a held entry that the server has called out of date.
type conflict struct {
	key     types.NamespacedName
	version string
	since   time.Time
}

// conflictPatience is how long a watch has to bring the change behind a conflict.
const conflictPatience = 10 * time.Second

// conflicted notes that the server no longer has the version base. If a cache still holds base at another
// conflict, conflictPatience or more after the first, the cache's watch is not working and is replaced.
func (w *Write) conflicted(base string) {
	for p := range w.tokens {
		p.change(func() {
			holds := func(key types.NamespacedName, version string) bool {
				held := p.store.Objects().Get(key)
				return held != nil && held.Version == version
			}
			switch now := time.Now(); {
			case p.store.Listing(): // Conflicts are to be expected until the list ends.
				p.conflict = conflict{}
			case !holds(w.key, base) || p.outage.err != nil:
			case !holds(p.conflict.key, p.conflict.version):
				p.conflict = conflict{key: w.key, version: base, since: now}
			case now.Sub(p.conflict.since) >= conflictPatience:
				p.conflict.since = now
				p.loop.Reconnect()
			}
		})
	}
}

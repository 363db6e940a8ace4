package cache

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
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
	for _, p := range w.partitions() {
		p.change(func() { w.tokens[p] = p.store.BeginWrite(key) })
	}
	return w
}

func (w *Write) partitions() []*Partition {
	if w.registry.IgnoreWrites {
		return nil
	}
	return w.registry.partitionsOf(w.resource, w.key.Namespace)
}

// IsCached reports whether any cache covers the object's name.
func (w *Write) IsCached() bool { return len(w.partitions()) > 0 }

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

// Wrote shows a result in every cache that it can fill.
func (w *Write) Wrote(result Result) {
	w.detectRestore(result)
	if obj := result.Object; IsFinalized(w.resource, obj) {
		w.Replaced(obj.GetUID(), obj.GetResourceVersion())
	} else {
		w.Lingers(result)
	}
}

// Lingers is Wrote for a result that is known to exist, such as an object that a delete
// has only marked.
func (w *Write) Lingers(result Result) {
	written := store.NewEntry(result.Object)
	for _, p := range w.partitions() {
		if !w.fills(result, p.source) {
			continue
		}
		e, decoded := written, spare{}
		matches, sure := p.source.selectors.match(result.Object)
		if matches {
			var err error
			e, decoded, err = p.source.read(result.Raw)
			if err != nil {
				continue // The reply has no name, as that to a review has none.
			}
		}
		p.changeByWrite(decoded, func() []store.Change {
			if !sure && p.store.Objects().Get(e.Key) == nil {
				return nil
			}
			return p.store.Wrote(e)
		})
	}
}

// Deleted takes an object out of every cache, with whatever had its name before the
// write was sent. seen is a version of it. Both uid and seen may be empty.
func (w *Write) Deleted(uid types.UID, seen string) {
	for _, p := range w.partitions() {
		p.changeByWrite(spare{}, func() []store.Change { return p.store.Deleted(w.tokens[p], w.key, uid, seen) })
	}
}

// Replaced is Deleted for an object whose name another may have had since before the write.
func (w *Write) Replaced(uid types.UID, seen string) {
	clear(w.tokens)
	w.Deleted(uid, seen)
}

func (p *Partition) changeByWrite(decoded spare, do func() []store.Change) {
	p.change(func() {
		p.source.publishLocked(&batch{changes: do(), spare: decoded})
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
			p.restored()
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

// Conflicted is called when the server does not have the version base, on which the write
// was conditional. If a cache goes on holding that version, its watch is not working, and
// is replaced.
func (w *Write) Conflicted(base string) {
	for p := range w.tokens {
		p.change(func() {
			holds := func(key types.NamespacedName, version string) bool {
				held := p.store.Objects().Get(key)
				return held != nil && held.Version == version
			}
			switch now := time.Now(); {
			case p.store.Listing(): // Conflicts are to be expected until it ends.
				p.conflict = conflict{}
			case !holds(w.key, base) || p.trouble.err != nil:
			case !holds(p.conflict.key, p.conflict.version):
				p.conflict = conflict{key: w.key, version: base, since: now}
			case now.Sub(p.conflict.since) >= conflictPatience:
				p.conflict.since = now
				p.loop.Reconnect()
			}
		})
	}
}

// IsFinalized reports whether a reply shows an object that nothing holds back any longer,
// and which the server has therefore removed.
func IsFinalized(r *api.Resource, obj api.Object) bool {
	grace := obj.GetDeletionGracePeriodSeconds()
	if obj.GetDeletionTimestamp() == nil || len(obj.GetFinalizers()) > 0 || grace != nil && *grace != 0 {
		return false
	}
	switch obj := obj.(type) { // A Namespace has finalizers in its spec too.
	case *corev1.Namespace:
		return len(obj.Spec.Finalizers) == 0
	case *unstructured.Unstructured:
		finalizers, _, _ := unstructured.NestedStringSlice(obj.Object, "spec", "finalizers")
		return !r.IsNamespaces() || len(finalizers) == 0
	}
	return !r.IsNamespaces()
}

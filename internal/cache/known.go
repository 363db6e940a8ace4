package cache

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/store"
)

// Known is what a client's caches know of one name, for a write to start from.
type Known struct {
	// Held has one entry from each cache that holds the object, uses the given Go type and has no Transform.
	Held []Held
	// UIDs has the UID of the object in each cache that holds it, of any Go type.
	UIDs []types.UID
	// Covered is true if any cache, of any Go type, would hold an object of the name.
	Covered bool
	// Versioned is true if a cache has found that the server gives these objects versions, and
	// Unversioned if a cache has found that it does not.
	Versioned, Unversioned bool
	// Trimmed is true if an object of this resource and Go type may have come through a Transform.
	// TrimmedInAnyType says the same of every Go type.
	Trimmed, TrimmedInAnyType bool
	// Written is the latest version that a reply to this client has shown, if that is remembered.
	Written run.Version
}

// A Held is an object that a cache holds whole.
type Held struct {
	*store.Entry
}

// Decoding returns what the server's bytes showed and the Go value does not. If the bytes are protobuf,
// Decoding has to decode them.
func (h Held) Decoding() api.Decoding { return decodingOf(h.Body) }

// IsShared reports whether Body.Read gives every reader the same object.
func (h Held) IsShared() bool {
	b, ok := h.Body.(decodedBody)
	return ok && b.shared
}

// Known returns what the caches know of a name.
func (r *Registry) Known(t api.Type, resource *api.Resource, key types.NamespacedName) (k Known) {
	for _, p := range r.partitionsOf(resource, key) {
		s := p.source
		isWhole := s.spec.Type == t && s.spec.Target.Version == resource.Version && s.transform == nil
		k.Covered = true
		p.change(func() {
			if p.store.Ready() {
				k.Versioned, k.Unversioned = p.store.Newest() != "", p.store.Newest() == ""
			}
			if e := p.store.Objects().Get(key); e != nil {
				k.UIDs = append(k.UIDs, e.UID)
				if _, ok := e.Body.(wholeBody); ok && isWhole {
					k.Held = append(k.Held, Held{Entry: e})
				}
			}
		})
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.trimmed {
		if s.target.Names(resource) {
			k.Trimmed, k.TrimmedInAnyType = k.Trimmed || s.typ == t, true
		}
	}
	k.Written = r.writtenLocked(resource, key)
	return k
}

// rememberedWrites is the number of objects whose last write a Registry remembers.
const rememberedWrites = 4096

// A writtenName is a key of Registry.written.
type writtenName struct {
	resource schema.GroupResource
	key      types.NamespacedName
}

func (r *Registry) writtenLocked(resource *api.Resource, key types.NamespacedName) run.Version {
	if r.written == nil {
		return run.Version{}
	}
	value, _ := r.written.Get(writtenName{resource.GroupResource(), key})
	version, _ := value.(run.Version)
	return version
}

// noteWritten remembers a version, unless the reply to a later write has come first.
func (r *Registry) noteWritten(resource *api.Resource, key types.NamespacedName, v run.Version) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.written == nil {
		r.written = lru.New(rememberedWrites)
	}
	if !store.After(r.writtenLocked(resource, key).ResourceVersion, v.ResourceVersion) {
		r.written.Add(writtenName{resource.GroupResource(), key}, v)
	}
}

// forgetWriteOf forgets the last write of an object that no longer exists, unless that write is newer than the
// removal, and so was of a later object with the name.
func (r *Registry) forgetWriteOf(resource *api.Resource, gone *store.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.written != nil && !store.After(r.writtenLocked(resource, gone.Key).ResourceVersion, gone.Version) {
		r.written.Remove(writtenName{resource.GroupResource(), gone.Key})
	}
}

func (r *Registry) forgetWritten() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.written = nil
}

// partitionsOf returns the partitions that cover a name, in any Go type and API version. A
// Source that has yet to discover its resource has yet to list, and holds nothing.
func (r *Registry) partitionsOf(resource *api.Resource, key types.NamespacedName) (found []*Partition) {
	for _, s := range r.allSources() {
		if own := s.resource.Load(); own == nil || own.GroupResource() != resource.GroupResource() {
			continue
		}
		s.change(func() {
			if p := s.partitionOfLocked(key.Namespace); p != nil && p.coversLocked(key) {
				found = append(found, p)
			}
		})
	}
	return found
}

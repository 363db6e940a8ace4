package cache

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// A Held is an object that a cache holds whole, for a write to start from.
type Held struct {
	*store.Entry
	api.Decoding
	// Ordered is false if the server's versions mean nothing, so that the entry may be out of
	// date even though its version is that of the caller's object.
	Ordered bool
}

// Held returns a name's objects, as the caches of one Go type and no Transform hold them.
func (r *Registry) Held(t api.Type, resource *api.Resource, key types.NamespacedName) (all []Held) {
	for _, p := range r.partitionsOf(resource, key.Namespace) {
		if s := p.source; s.spec.Type != t || s.spec.Target.Version != resource.Version || s.transform != nil {
			continue
		}
		p.change(func() {
			if e := p.store.Objects().Get(key); e != nil {
				if body, ok := e.Body.(interface{ decoding() api.Decoding }); ok {
					all = append(all, Held{Entry: e, Decoding: body.decoding(), Ordered: p.store.Newest() != ""})
				}
			}
		})
	}
	return all
}

// HasVersions reports whether the server gives the resource's objects versions, if a cache
// has found out.
func (r *Registry) HasVersions(resource *api.Resource, namespace string) (has, known bool) {
	for _, p := range r.partitionsOf(resource, namespace) {
		p.change(func() {
			if p.store.Ready() {
				has, known = p.store.Newest() != "", true
			}
		})
	}
	return has, known
}

// partitionsOf returns those that cover a namespace, in any Go type and API version. A
// Source that has yet to discover its resource has yet to list, and holds nothing.
func (r *Registry) partitionsOf(resource *api.Resource, namespace string) (found []*Partition) {
	for _, s := range r.allSources() {
		if own := s.resource.Load(); own == nil || own.GroupResource() != resource.GroupResource() {
			continue
		}
		s.change(func() {
			if p := s.partitionOfLocked(namespace); p != nil {
				found = append(found, p)
			}
		})
	}
	return found
}

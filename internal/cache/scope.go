package cache

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/event"
)

// scopeOf says whether a kind has namespaces, if there is a cache of the kind. It sends no
// request, but waits for the first discovery of a cache that has only just started. A guess would
// queue one object under two keys, which two workers could then run at once.
func (r *Registry) scopeOf(kind schema.GroupKind) event.Scope {
	scope := event.Namespaced
	for _, s := range r.allSources() {
		target := s.spec.Target
		if target.Group != kind.Group || target.Kind != "" && target.Kind != kind.Kind {
			continue
		}
		if s.spec.Namespace != "" || s.spec.Namespaces != nil && !s.spec.IfNamespaced {
			continue // Only a resource with namespaces can be cached so.
		}
		if !s.triedDiscovery() {
			r.await(r.Group.Context(), s.triedDiscovery)
		}
		switch resource := s.resource.Load(); {
		case resource == nil && target.Kind != "":
			scope = event.Undiscovered
		case resource == nil || resource.Kind != kind.Kind:
		case resource.Namespaced:
			return event.Namespaced
		default:
			return event.ClusterScoped
		}
	}
	return scope
}

// triedDiscovery reports whether the Source has found its resource, failed to, or been closed.
func (s *Source) triedDiscovery() bool {
	return s.resource.Load() != nil || s.failedOrClosed.Load()
}

package main

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A registry tells the rest of a program which resources are known. The zero
// value is ready, and is safe for concurrent use.
type registry struct {
	mu      sync.Mutex
	known   map[schema.GroupResource]bool
	waiting map[schema.GroupResource][]func()
}

// knownOrCall reports whether a resource is known. If not, f is called exactly
// once, when it arrives. Asking and subscribing are one step, so that no arrival
// falls between them. f may use the registry, and must not block.
func (r *registry) knownOrCall(resource schema.GroupResource, f func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known[resource] {
		return true
	}
	if r.waiting == nil {
		r.waiting = map[schema.GroupResource][]func(){}
	}
	r.waiting[resource] = append(r.waiting[resource], f)
	return false
}

func (r *registry) setKnown(resource schema.GroupResource, known bool) {
	var waiting []func()
	r.mu.Lock()
	if known {
		if r.known == nil {
			r.known = map[schema.GroupResource]bool{}
		}
		r.known[resource], waiting = true, r.waiting[resource]
		delete(r.waiting, resource)
	} else {
		delete(r.known, resource)
	}
	r.mu.Unlock()
	for _, f := range waiting {
		f()
	}
}

package cache

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/run"
)

// A Registry is the caches of one client. Set its exported fields before use.
type Registry struct {
	Conn  *api.Conn
	Group run.Group
	// StartTimeout is how long a required cache may fail before its first sync, or in a
	// Refresh. Zero is for ever.
	StartTimeout time.Duration
	// IgnoreWrites says that every write is a dry run, which no cache may show.
	IgnoreWrites bool

	mu       sync.Mutex
	sources  []*Source     // in the order of their making; replaced, never changed
	views    []*View       // likewise, of those that users made
	initial  []*View       // those of views that were made before Begin
	begun    bool          // Begin has been called.
	trimmed  []shape       // never cleared, since trimmed objects outlive their informer
	written  *lru.Cache    // from a writtenName to a run.Version; nil until the first write
	progress chan struct{} // closed at the next notifyProgress; nil if nobody waits
}

// A shape is a resource as one Go type holds it.
type shape struct {
	typ    api.Type
	target api.Target
}

// acquire returns an open Source for c, which it shares with an equal one if it can.
func (r *Registry) acquire(c Config) *Source {
	s := r.findOrAdd(c)
	s.opening.Do(s.open)
	return s
}

func (r *Registry) findOrAdd(c Config) *Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.sources {
		if s.spec == c.Spec && s.transform == nil && c.Transform == nil {
			s.users++
			return s
		}
	}
	s := newSource(r, c)
	s.users = 1
	r.sources = append(r.sources, s)
	if trimmed := (shape{typ: c.Type, target: c.Target}); c.Transform != nil && !slices.Contains(r.trimmed, trimmed) {
		r.trimmed = append(r.trimmed, trimmed)
	}
	return s
}

// release undoes acquire. The last user closes the Source.
func (r *Registry) release(s *Source) {
	r.mu.Lock()
	s.users--
	last := s.users == 0
	if last {
		r.sources = without(r.sources, s)
	}
	r.mu.Unlock()
	if last {
		s.close()
	}
}

func (r *Registry) allSources() []*Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sources
}

// Views returns the open Views, in the order of their making.
func (r *Registry) Views() []*View {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.views)
}

func (r *Registry) addView(v *View) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.views = append(r.views, v)
	if !r.begun {
		r.initial = append(r.initial, v)
	}
}

func (r *Registry) removeView(v *View) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.views, r.initial = without(r.views, v), without(r.initial, v)
}

// scopeOf says whether a kind has namespaces, if there is a cache of it. It asks the
// server if that cache has yet to.
func (r *Registry) scopeOf(kind schema.GroupKind) event.Scope {
	scope := event.Namespaced
	for _, s := range r.allSources() {
		target := s.spec.Target
		if target.Group != kind.Group || target.Kind != "" && target.Kind != kind.Kind {
			continue
		}
		resource := s.resource.Load()
		if resource == nil && s.failures.Load() == 0 && !s.absent.Load() {
			resource, _ = r.Conn.Resolve(r.Group.Context(), target) // The cache reports any error.
		}
		switch {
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

// restored makes every cache list again, because one has found that the server's
// versions have gone back. The caller holds no lock.
func (r *Registry) restored() {
	r.forgetWritten()
	for _, s := range r.allSources() {
		s.change(func() {
			for _, p := range s.partitions.All() {
				p.store.Reset()
				p.loop.Relist()
			}
		})
	}
}

// Begin starts the client's goroutines, and returns the Views that were made before. It
// reports false if it has been called before.
func (r *Registry) Begin(ctx context.Context) (initial []*View, ok bool) {
	r.mu.Lock()
	r.begun = true
	initial = slices.Clone(r.initial)
	r.mu.Unlock()
	return initial, r.Group.Begin(ctx)
}

// Stop ends the client's goroutines, and reports whether all returned within the limit.
func (r *Registry) Stop(limit time.Duration) bool {
	defer r.notifyProgress()
	return r.Group.Stop(limit)
}

// without returns a new slice, so that one being read is not disturbed.
func without[E comparable](s []E, e E) []E {
	return slices.DeleteFunc(slices.Clone(s), func(other E) bool { return other == e })
}

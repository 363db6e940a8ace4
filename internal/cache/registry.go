package cache

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/lru"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/shrink"
)

// A Registry is the caches of one client. Set its exported fields before use.
type Registry struct {
	Conn  *api.Conn
	Group run.Group
	// StartTimeout is how long a required cache may fail before its first sync, or in a
	// Refresh. Zero is for ever.
	StartTimeout time.Duration

	stopped       atomic.Bool
	failuresShown atomic.Uint64 // counts the failures that Views have shown

	mu       sync.Mutex
	sources  orderedSet[Source]
	snapshot []*Source                 // a copy of sources that is never changed; nil if it is out of date
	sharable shrink.Map[Spec, *Source] // the sources that have no Transform
	views    orderedSet[View]          // the open Views that Open has returned
	begun    bool                      // Begin has been called.
	trimmed  []shape                   // what Transforms apply to; never cleared, since objects outlive their informer
	written  *lru.Cache                // from a writtenName to a run.Version; nil until the first write
	progress chan struct{}             // closed at the next notifyProgress; nil if nobody waits
}

// A shape is a resource as one Go type holds it.
type shape struct {
	typ    api.Type
	target api.Target
}

// acquire returns an open Source for c. Views with equal Specs and no Transform get the same Source.
func (r *Registry) acquire(c Config) *Source {
	s := r.findOrAdd(c)
	s.opening.Do(s.open)
	return s
}

func (r *Registry) findOrAdd(c Config) *Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.sharable.Get(c.Spec); s != nil && c.Transform == nil {
		s.users++
		return s
	}
	s := newSource(r, c)
	s.users = 1
	r.sources.add(s)
	r.snapshot = nil
	if c.Transform == nil {
		r.sharable.Set(c.Spec, s)
	} else if trimmed := (shape{typ: c.Type, target: c.Target}); !slices.Contains(r.trimmed, trimmed) {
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
		r.sources.remove(s)
		r.snapshot = nil
		if s.transform == nil {
			r.sharable.Delete(s.spec)
		}
	}
	r.mu.Unlock()
	if last {
		s.close()
	}
}

func (r *Registry) allSources() []*Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.snapshot == nil {
		r.snapshot = slices.Collect(r.sources.all)
	}
	return r.snapshot
}

// Views returns the open Views, in the order of their making.
func (r *Registry) Views() []*View {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(r.views.all)
}

func (r *Registry) addView(v *View) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.views.add(v)
	v.initial = !r.begun
}

func (r *Registry) removeView(v *View) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.views.remove(v)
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
	initial = slices.Collect(r.views.all)
	r.mu.Unlock()
	return initial, r.Group.Begin(ctx)
}

// isRunning is true from Begin until Stop.
func (r *Registry) isRunning() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.begun && !r.stopped.Load()
}

// Stop ends the client's goroutines, and reports whether all returned within the limit. It wakes
// the keys that have fetched anything, since nothing else ever will.
func (r *Registry) Stop(limit time.Duration) bool {
	r.stopped.Store(true)
	for _, v := range r.Views() {
		v.wakeAll()
	}
	defer r.notifyProgress()
	return r.Group.Stop(limit)
}

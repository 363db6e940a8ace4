package cache

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// A View is one informer: what its filters leave of a Source, with its own indexes,
// handlers and subscribers. It is safe for concurrent use.
type View struct {
	source      *Source
	description string
	filter      func(api.Object) bool // nil if there is none, or the Source applies it
	selection   *namespaceSelection   // nil unless it selects namespaces
	follower    func(namespaceDelta)  // set only in the View of a namespaceSelection
	joined      bool                  // The Source is open and feeds the View. It is false if the Config has a mistake.
	initial     bool                  // The View was made before Registry.Begin, so its failure can end Run.
	closing     sync.Once
	state       atomic.Uint32 // the highest syncState that it has reached
	topics      topics

	// These are changed under both Source.mu and mu, so either is enough to read them.
	mu         sync.RWMutex
	objects    store.Table // the last readable state of each object, which is what handlers were given
	unreadable store.Table // the objects that cannot be read now; reads look here first
	health     health
	indexes    []*Index
	mailboxes  orderedSet[Mailbox]
	closed     bool

	byLabel labelIndex // guarded by mu alone
}

// Open returns a new View. It sends no request.
func (r *Registry) Open(c Config) *View {
	v := r.newView(c, nil)
	r.addView(v)
	return v
}

func (r *Registry) newView(c Config, follower func(namespaceDelta)) *View {
	v := &View{description: c.Description, follower: follower}
	v.topics.view = v
	if c.Transform == nil {
		v.filter = c.Filter
	}
	if err := c.validate(); err != nil {
		v.source = newSource(r, c)
		v.health.overall = v.mistake(err)
		return v
	}
	if c.SelectNamespaces != nil {
		v.selection = &namespaceSelection{condition: condition{unavailable: errNotSynced, blocksRun: true}}
	}
	v.join(r.acquire(c))
	if c.SelectNamespaces != nil {
		v.selectNamespaces(c.SelectNamespaces)
	}
	return v
}

// Leavable names the part of the View's server-side selectors that an object can stop matching,
// or returns "".
func (v *View) Leavable() string { return v.source.selectors.leavable }

// mistake is the condition of a View that can never work.
func (v *View) mistake(cause error) condition {
	err := cause
	if name := v.source.name(); name != "" { // A Go type that cannot be used has no resource.
		err = fmt.Errorf("%s: %w", name, cause)
	}
	return condition{unavailable: cause, err: err, fatal: true, blocksRun: true}
}

func (v *View) join(s *Source) {
	v.source, v.joined = s, true
	s.change(func() {
		b := batch{changes: s.replayLocked("")}
		for _, p := range s.partitions.All() {
			b.health = append(b.health, p.healthLocked())
		}
		s.views.add(v)
		v.applyLocked(&b)
	})
}

// Close drops the View's objects and handlers, and wakes its subscribers. Its reads are
// unavailable from then on.
func (v *View) Close() {
	v.closing.Do(func() {
		s := v.source
		s.change(v.closeLocked)
		if v.selection != nil {
			v.selection.namespaces.Close()
		}
		if v.joined {
			s.registry.release(s)
		}
		s.registry.removeView(v)
		s.registry.notifyProgress()
	})
}

// closeLocked needs Source.mu.
func (v *View) closeLocked() {
	s := v.source
	s.views.remove(v)
	wake := wakeups{kind: s.kindName()}

	v.mu.Lock()
	defer v.mu.Unlock()
	v.markAllLocked(&wake)
	for m := range v.mailboxes.all {
		m.close()
	}
	for _, x := range v.indexes {
		x.contents = indexContents{}
	}
	v.objects, v.unreadable, v.byLabel = store.Table{}, store.Table{}, labelIndex{}
	v.health = health{overall: v.mistake(errClosed)}
	v.indexes, v.mailboxes, v.closed = nil, orderedSet[Mailbox]{}, true
	s.notices = append(s.notices, wake.deliver)
}

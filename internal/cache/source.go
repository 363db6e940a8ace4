package cache

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/pack"
	"github.com/reconq/reconq/internal/ratelog"
	"github.com/reconq/reconq/internal/shrink"
	"github.com/reconq/reconq/internal/store"
)

// A Source is the watches and the objects behind one or more Views.
type Source struct {
	registry  *Registry
	spec      Spec
	selectors selectors
	filter    func(api.Object) bool // nil unless there is a transform; without one, each View applies its own filter
	transform func(api.Object) api.Object
	packer    pack.Packer
	objectLog *ratelog.Log
	opening   sync.Once
	users     int // guarded by Registry.mu

	resource       atomic.Pointer[api.Resource] // nil until it is discovered
	failedOrClosed atomic.Bool                  // A request has failed, if only as expected, or the Source is closed.
	received       atomic.Int64                 // counts the objects that lists have brought
	failures       atomic.Uint64                // counts the failures that were not to be expected

	notifying sync.Mutex // is held while notices are called, so that they stay in order

	mu         sync.Mutex
	partitions shrink.Map[string, *Partition] // by namespace, or one under ""
	whole      bool                           // There is one Partition, and it stands for every namespace.
	views      orderedSet[View]
	notices    []func() // to be called once mu is released
}

func newSource(r *Registry, c Config) *Source {
	s := &Source{registry: r, spec: c.Spec, transform: c.Transform, objectLog: ratelog.New()}
	s.selectors, _ = parseSelectors(c.Spec) // A Source with bad selectors is never opened.
	if c.Transform != nil {
		s.filter = c.Filter
	}
	return s
}

// name returns the resource's name, for messages. The plural is a guess until the resource is discovered.
func (s *Source) name() string {
	if r := s.resource.Load(); r != nil {
		return r.String()
	}
	return s.spec.Target.String()
}

// kindName names the resource in the cause of a run.
func (s *Source) kindName() string { return cmp.Or(s.spec.Target.Kind, s.spec.Target.Plural) }

// open makes the Partitions, which start when the client runs.
func (s *Source) open() {
	if s.spec.Namespaces != nil {
		s.spec.Namespaces.follow(s)
		return
	}
	s.change(func() {
		s.whole = true
		s.repartitionLocked([]string{s.spec.Namespace}, nil)
	})
}

func (s *Source) close() {
	s.failedOrClosed.Store(true)
	if s.spec.Namespaces != nil {
		s.spec.Namespaces.unfollow(s)
	}
	s.change(func() {
		for _, p := range s.partitions.All() {
			p.closeLocked()
		}
		s.partitions.Clear()
	})
}

// change calls do while it holds mu. If do adds to s.notices, change releases mu and then calls those
// functions before it returns.
func (s *Source) change(do func()) {
	hasNotices := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		before := len(s.notices)
		do()
		return len(s.notices) > before
	}()
	if !hasNotices {
		return
	}
	s.notifying.Lock()
	defer s.notifying.Unlock()
	s.mu.Lock()
	notices := s.notices
	s.notices = nil
	s.mu.Unlock()
	for _, notice := range notices {
		notice()
	}
}

// A batch is what a Source shows its Views in one step.
type batch struct {
	changes []store.Change
	health  []partitionHealth // of the Partitions that have changed
	silent  bool              // No subscriber is to be woken.
	initial bool              // The adds count as a first list, because their namespaces have just joined a selection.
}

func (s *Source) publishLocked(b *batch) {
	if len(b.changes) == 0 && len(b.health) == 0 {
		return
	}
	for _, c := range b.changes {
		if c.Body == nil && c.Reason == event.Gone {
			s.registry.forgetWriteOf(s.resource.Load(), c.Entry)
		}
	}
	for v := range s.views.all {
		v.applyLocked(b)
	}
}

// followScopeLocked gives a resource with IfNamespaced one Partition if it is
// cluster-scoped, and otherwise one for each namespace.
func (s *Source) followScopeLocked(r *api.Resource) {
	if s.whole != r.Namespaced {
		return
	}
	named := sets.List(s.spec.Namespaces.current())
	s.whole = !r.Namespaced
	if s.whole {
		s.repartitionLocked([]string{""}, named)
	} else {
		s.repartitionLocked(named, []string{""})
	}
}

// repartitionLocked opens and closes Partitions, whose namespaces are given in order.
func (s *Source) repartitionLocked(opened, closed []string) {
	var b batch
	for _, namespace := range closed {
		p := s.partitions.Get(namespace)
		b.changes = append(b.changes, p.store.Empty(event.LeftFilter)...)
		b.health = append(b.health, partitionHealth{partition: p})
		p.closeLocked()
		s.partitions.Delete(namespace)
	}
	for _, namespace := range opened {
		p := newPartition(s, namespace)
		s.partitions.Set(namespace, p)
		b.health = append(b.health, p.healthLocked())
	}
	s.publishLocked(&b)
}

// partitionOfLocked returns the Partition that covers a namespace, or nil.
func (s *Source) partitionOfLocked(namespace string) *Partition {
	if s.whole && s.spec.Namespace == "" {
		namespace = ""
	}
	return s.partitions.Get(namespace)
}

// replayLocked returns the objects of a namespace, or of all for "", as adds.
func (s *Source) replayLocked(namespace string) (adds []store.Change) {
	var entries []*store.Entry
	for _, p := range s.partitions.All() {
		entries = slices.AppendSeq(entries, p.store.Objects().In(namespace))
	}
	store.Sort(entries)
	for _, e := range entries {
		adds = append(adds, store.Change{Entry: e})
	}
	return adds
}

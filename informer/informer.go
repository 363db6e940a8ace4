package informer

import (
	"sync"

	"go.uber.org/atomic"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Informer is a cache of one resource, kept current by a watch, with the
// writes for that resource. It is safe for concurrent use.
//
// Informers of one Client with the same type, server-side filter and options, and
// no Transform, share a watch and a cache, so making another is cheap.
type Informer[T Object] struct {
	*Writer[T]
	source  *source[T]
	filter  string       // for people
	keep    func(T) bool // the ObjectFilter, unless the source applies it
	choice  *Namespaces  // from SelectNamespaces
	leave   func()       // undoes the constructor
	closing sync.Once
	stage   atomic.Uint32

	// Guarded by source.mu.
	selected selection // choice, as last told
	upstream *health   // the source's, as last told
	indexes  []indexer[T]
	onChange func() // for SelectNamespaces

	// Changed under both source.mu and mu, so either is enough to read.
	mu       sync.RWMutex
	objects  table[T] // what handlers were last given, even if it has since gone bad
	bad      table[T] // unreadable entries, which hide those in objects
	health   *health
	handlers []*Registration

	subscriptions subscriptions
}

// An Option configures an informer.
type Option func(*options)

type options struct {
	optional, compact bool
	private           bool // its objects never reach the user, so none is written back trimmed
}

// New returns an informer for all objects of type T, which is built in or
// registered with WithScheme. A mistake here is reported by Run, Err and reads.
func New[T Object](c *Client, opts ...Option) *Informer[T] {
	return NewFiltered(c, Filter[T]{}, opts...)
}

// NewFiltered is New for the objects that f chooses.
func NewFiltered[T Object](c *Client, f Filter[T], opts ...Option) *Informer[T] {
	w := NewWriter[T](c)
	if formOf[T]().generic() {
		w.err = misusef("%T has no resource of its own: use NewDynamic or NewMetadata", *new(T))
	}
	return newInformer(w, f, opts)
}

// NewMetadata returns an informer for the metadata of any resource. The server
// sends nothing else.
func NewMetadata(c *Client, r schema.GroupVersionResource, f Filter[*metav1.PartialObjectMetadata], opts ...Option) *Informer[*metav1.PartialObjectMetadata] {
	return newInformer(writerFor[*metav1.PartialObjectMetadata](c, r), f, opts)
}

// NewDynamic returns an informer for any resource, with no Go type.
func NewDynamic(c *Client, r schema.GroupVersionResource, f Filter[*unstructured.Unstructured], opts ...Option) *Informer[*unstructured.Unstructured] {
	return newInformer(NewDynamicWriter(c, r), f, opts)
}

func newInformer[T Object](w *Writer[T], f Filter[T], opts []Option) *Informer[T] {
	s := &source[T]{client: w.client, transform: f.Transform, feeds: map[string]*feed[T]{}}
	s.spec = spec{target: w.target, namespace: f.Namespace, labelSelector: f.LabelSelector, fieldSelector: f.FieldSelector}
	s.name.Store(w.target.String())
	for _, opt := range opts {
		opt(&s.options)
	}
	i := &Informer[T]{Writer: w, source: s, filter: f.describe(), health: unknown(errNotSynced), leave: func() {}}
	if f.Transform != nil {
		s.keep = f.ObjectFilter
	} else {
		i.keep = f.ObjectFilter
	}
	if n := f.Namespaces; n != nil && n.selects() {
		i.choice, i.selected = n, selection{err: errNotSynced}
	} else {
		s.perNamespace = n
	}

	err := w.err
	if err == nil {
		s.selectors, err = f.parse()
	}
	if err != nil {
		i.health = broken(s.name.Load(), err)
	} else {
		i.join(share(s))
	}
	w.client.addMember(i)
	return i
}

// join makes i a view of s.
func (i *Informer[T]) join(s *source[T]) {
	i.source = s
	s.mu.Lock()
	s.views = append(s.views, i)
	i.apply(s.replay(""), s.health())
	s.mu.Unlock()

	unfollow := func() {}
	if i.choice != nil {
		unfollow = i.choice.follow(i.reselect)
	}
	i.leave = func() {
		unfollow()
		s.mu.Lock()
		s.views = without(s.views, i)
		s.mu.Unlock()
		s.release()
	}
}

// Close ends the informer: its handlers are removed and are sent no deletes, its
// reads become ErrUnavailable, and keys that fetched from it are queued. The last
// user of a watch ends it and frees its cache. Writes go on working.
//
// An informer that lasts as long as its Client need not be closed.
func (i *Informer[T]) Close() {
	i.closing.Do(func() {
		i.ShutdownHandlers()
		i.leave()
		i.source.mu.Lock()
		defer i.source.mu.Unlock()
		i.clear()
		i.client.removeMember(i)
	})
}

// HasSynced reports whether the cache has been filled, and every handler has been
// given what it held then. It stays true through an outage, and is false for an
// Optional informer that has yet to be available.
func (i *Informer[T]) HasSynced() bool { return i.reached(full) }

func (i *Informer[T]) reached(s stage) bool {
	i.mu.RLock()
	defer i.mu.RUnlock()
	for _, r := range i.handlers {
		if stage(r.stage.Load()) < s {
			return false
		}
	}
	return stage(i.stage.Load()) >= s
}

// Err returns why the informer cannot list or watch now, naming the resource, or
// nil. It keeps trying, and a cache that has synced stays readable meanwhile,
// unless its resource is no longer served.
func (i *Informer[T]) Err() error {
	if err := i.currentHealth().err; err != nil || i.choice == nil {
		return err
	}
	return i.choice.informer.Err()
}

func (i *Informer[T]) currentHealth() *health {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.health
}

// await tells Run whether it may stop waiting, or must give up.
func (i *Informer[T]) await() (done bool, received int64, err error) {
	h := i.currentHealth()
	if h.closed || i.reached(settled) {
		return true, 0, nil
	}
	return false, i.source.received.Load(), h.fatal
}

package informer

import (
	"context"
	"slices"
	"sync"

	"go.uber.org/atomic"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/internal/event"
)

// farBehind is the backlog from which a handler's updates are merged.
const farBehind = 1000

// A Registration is one handler on one informer.
type Registration struct {
	handler  cache.ResourceEventHandler
	client   *Client
	resource *atomic.String
	detach   func()
	stage    atomic.Uint32

	mu       sync.Mutex
	letters  []letter
	taken    int                          // letters[0] is letter number taken
	updates  map[types.NamespacedName]int // when far behind, the number of each object's last letter, if an update
	draining bool
	removed  bool
}

// A letter is an event that waits for its handler or, with neither old nor new,
// the news that all before it make up a stage.
type letter struct {
	old, new        state
	version         string // of a delete
	reason          event.Reason
	initial, merged bool
	stage           stage
}

// A state is an entry of any type. It is decoded only on delivery.
type state interface {
	name() types.NamespacedName
	open() Object
}

func (e *entry[T]) name() types.NamespacedName { return e.key }
func (e *entry[T]) open() Object               { return e.body.object() }

// AddEventHandler gives h an add for each object in the cache, and then every
// change. Package handler makes handlers that are typed and feed a queue.
//
// Calls come one at a time, in order for each object, on a goroutine that holds
// no lock: h may read, write and block, and delays no other handler. One that is
// over 1,000 events behind has each object's updates merged, but never loses an
// add or a delete. A panic is logged and costs that one event. There are no
// periodic resyncs, and a relist sends nothing for unchanged objects.
//
// A delete carries the last state that h was given, with the resourceVersion that
// removed it, or none if that is unknown.
func (i *Informer[T]) AddEventHandler(h cache.ResourceEventHandler) *Registration {
	if h == nil {
		panic("informer: AddEventHandler needs a handler")
	}
	r := &Registration{handler: h, client: i.client, resource: &i.source.name}
	r.detach = func() { i.setHandlers(func() []*Registration { return without(i.handlers, r) }) }
	i.setHandlers(func() []*Registration {
		if i.health.closed {
			return nil
		}
		for _, e := range sorted(slices.Collect(i.objects.in(""))) {
			r.post(letter{new: e, initial: true})
		}
		r.post(letter{stage: stage(i.stage.Load())})
		return append(i.handlers, r)
	})
	return r
}

// ShutdownHandlers removes every handler, as Registration.Remove does. The cache
// goes on.
func (i *Informer[T]) ShutdownHandlers() {
	i.setHandlers(func() []*Registration {
		for _, r := range i.handlers {
			r.silence()
		}
		return nil
	})
}

func (i *Informer[T]) setHandlers(to func() []*Registration) {
	i.source.mu.Lock()
	defer i.source.mu.Unlock()
	handlers := to()
	i.mu.Lock()
	defer i.mu.Unlock()
	i.handlers = handlers
	i.client.poke()
}

// HasSynced reports whether the cache has been filled, and the handler has
// returned from the events for what it held then.
func (r *Registration) HasSynced() bool { return stage(r.stage.Load()) == full }

// Remove drops the handler and its waiting events. It does not wait for an event
// that is being delivered, so the handler itself may call it.
func (r *Registration) Remove() {
	r.silence()
	r.detach()
}

func (r *Registration) silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.removed, r.letters, r.updates = true, nil, nil
}

func (r *Registration) post(l letter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.removed || r.merge(l):
	case l.old == nil && l.new == nil && !r.draining:
		r.reach(l.stage)
	default:
		if r.letters = append(r.letters, l); !r.draining {
			r.draining = true
			r.client.spawn(r.drain)
		}
	}
}

// merge folds an update into the object's last letter, if that is an update too.
func (r *Registration) merge(l letter) bool {
	if l.old == nil || l.new == nil {
		if l.old != nil {
			delete(r.updates, l.old.name())
		}
		return false
	}
	key := l.new.name()
	if number, ok := r.updates[key]; ok && number >= r.taken {
		last := &r.letters[number-r.taken]
		last.new, last.merged = l.new, true
		return true
	}
	if len(r.letters) >= farBehind {
		if r.updates == nil {
			r.updates = map[types.NamespacedName]int{}
		}
		r.updates[key] = r.taken + len(r.letters)
	}
	return false
}

// drain delivers letters until there are none. An idle handler has no goroutine.
func (r *Registration) drain(ctx context.Context) {
	exited := true
	defer func() {
		if exited { // by runtime.Goexit, as t.Fatal does
			r.client.spawn(r.drain)
		}
	}()
	for l, ok := r.take(); ok && ctx.Err() == nil; l, ok = r.take() {
		r.deliver(ctx, l)
	}
	exited = false
}

func (r *Registration) take() (l letter, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.letters) == 0 {
		r.letters, r.updates, r.taken, r.draining = nil, nil, 0, false
		return l, false
	}
	l, r.letters[0] = r.letters[0], letter{}
	r.letters = r.letters[1:]
	r.taken++
	return l, true
}

func (r *Registration) deliver(ctx context.Context, l letter) {
	e := event.Event{Reason: l.reason, Initial: l.initial, Merged: l.merged}
	var key types.NamespacedName
	switch {
	case l.new != nil:
		if key, e.New = l.new.name(), l.new.open(); l.old != nil {
			e.Old = l.old.open()
		}
	case l.old != nil:
		key, e.Old = l.old.name(), deepCopy(l.old.open())
		e.Old.SetResourceVersion(l.version)
	default:
		r.reach(l.stage)
		return
	}
	_ = guard(ctx, "a handler", r.resource.Load(), key, func() { event.Deliver(r.handler, e) }) // logged
}

func (r *Registration) reach(s stage) {
	r.stage.Store(uint32(s))
	r.client.poke()
}

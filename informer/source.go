package informer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/atomic"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/pack"
	"github.com/reconq/reconq/internal/wire"
)

// A source is the watches and the cache behind one or more informers.
type source[T Object] struct {
	client *Client
	spec
	selectors selectors
	keep      func(T) bool // set only beside transform; otherwise each informer filters
	transform func(T) T
	packer    pack.Packer
	unfollow  func() // stops following spec.perNamespace

	name     atomic.String // exact once the resource is discovered
	received atomic.Int64
	failures atomic.Uint64

	mu     sync.Mutex
	opened bool                // feeds is as the filter wants it
	global bool                // the resource is known to be cluster-scoped
	feeds  map[string]*feed[T] // by namespace, or one under ""
	views  []*Informer[T]
}

// open makes the feeds, which start when the Client runs.
func (s *source[T]) open() {
	if s.perNamespace == nil {
		s.watch(selection{names: sets.New(s.namespace)})
	} else {
		s.unfollow = s.perNamespace.follow(s.watch)
	}
}

func (s *source[T]) close() {
	if s.unfollow != nil {
		s.unfollow()
	}
	s.watch(selection{})
}

// watch makes the feeds be those of the given namespaces.
func (s *source[T]) watch(want selection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var changes []change[T]
	for namespace, f := range s.feeds {
		if !want.names.Has(namespace) {
			changes = append(changes, f.empty(event.LeftFilter)...)
			f.close()
			delete(s.feeds, namespace)
		}
	}
	for namespace := range want.names {
		if s.feeds[namespace] == nil {
			s.feeds[namespace] = newFeed(s, namespace)
			s.client.spawn(s.feeds[namespace].run)
		}
	}
	s.opened = true
	s.publish(changes, s.health())
}

// publish shows changes, and the health if it is not nil, in one step.
func (s *source[T]) publish(changes []change[T], h *health) {
	if len(changes) == 0 && h == nil {
		return
	}
	for _, view := range s.views {
		view.apply(changes, h)
	}
}

// replay returns the cached objects of a namespace, or of all for "", as adds.
func (s *source[T]) replay(namespace string) (all []change[T]) {
	for _, f := range s.feeds {
		for e := range f.objects.in(namespace) {
			all = append(all, change[T]{entry: e})
		}
	}
	return all
}

// decodeCached decodes an object as a cache holds it.
func decodeCached[T Object](r *resource, raw wire.Object) (T, error) {
	obj, err := decode[T](r, raw)
	if err == nil {
		obj.SetManagedFields(nil)
	}
	return obj, err
}

// read turns raw into an entry, which is unreadable if the object is bad. known
// may answer instead with an entry of the same version, to save the work and the
// memory of a second. read fails only if the object has not even a name.
func (s *source[T]) read(ctx context.Context, r *resource, raw wire.Object, known func(*entry[T]) *entry[T]) (*entry[T], error) {
	s.received.Inc()
	obj, problem := decodeCached[T](r, raw)
	var m Object = obj
	if problem != nil {
		var err error
		if m, err = raw.Metadata(); err != nil {
			return nil, fmt.Errorf("an object's metadata %w", undecodable(err))
		}
	}
	e := newEntry[T](m)
	if same := known(e); same != nil {
		return same, nil
	}
	if problem != nil {
		klog.FromContext(ctx).Error(problem, "Cannot decode an object", "resource", s.name.Load(), "object", klog.KObj(m))
		e.body = unreadable[T]{problem, labels.Set(m.GetLabels())}
	} else {
		e.body = s.hold(ctx, r, obj, raw)
	}
	return e, nil
}

// hold filters, transforms and perhaps compresses obj, which it takes over. It
// returns nil if the filter rejects it.
func (s *source[T]) hold(ctx context.Context, r *resource, obj T, raw wire.Object) body[T] {
	if s.transform != nil {
		e, set, kept := newEntry[T](obj), labels.Set(obj.GetLabels()), true
		err := guard(ctx, "ObjectFilter or Transform", s.name.Load(), e.key, func() {
			if kept = s.keep == nil || s.keep(obj); !kept {
				return
			}
			if obj = s.transform(obj); isNil(obj) {
				panic(errors.New("it returned nil"))
			}
		})
		if err != nil {
			return unreadable[T]{err, set}
		}
		if !kept {
			return nil
		}
		obj.SetNamespace(e.key.Namespace)
		obj.SetName(e.key.Name)
		obj.SetUID(e.uid)
		obj.SetResourceVersion(e.version)
	}
	if s.options.compact {
		return s.compact(r, obj, raw)
	}
	s.client.probe.Share(obj)
	return shared[T]{obj}
}

// kindName names the resource in the cause of a run.
func (s *source[T]) kindName() string { return cmp.Or(s.kind, s.plural) }

package informer

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/event"
)

// Everything in this file needs source.mu.

// A step is a change as one informer sees it.
type step[T Object] struct {
	cause   change[T]
	was, is *entry[T] // what reads find under the name, readable or not; nil if nothing
	told    *entry[T] // what handlers were last given
}

// apply shows changes and, if it is not nil, the source's new health. Users'
// functions run first, then readers are shut out for the tables alone, and only
// then does anyone hear of it.
func (i *Informer[T]) apply(changes []change[T], upstream *health) {
	before, now := i.health, i.health
	if upstream != nil {
		i.upstream, now = upstream, upstream
		if i.choice != nil && upstream.global {
			now = broken(i.source.name.Load(), errNoNamespaces)
		} else if i.selected.err != nil {
			now = unknown(fmt.Errorf("namespaces: %w", i.selected.err))
			now.err, now.fatal = upstream.err, upstream.fatal
		}
	}
	steps := make([]step[T], 0, len(changes))
	for _, c := range changes {
		if s := i.judge(c); s.was != s.is {
			steps = append(steps, s)
		}
	}

	i.mu.Lock()
	wasComplete := i.bad.size == 0
	for _, s := range steps {
		good, bad := s.tables()
		i.objects.set(s.cause.key, good)
		i.bad.set(s.cause.key, bad)
	}
	for _, x := range i.indexes {
		x.commit()
	}
	i.health = now
	i.mu.Unlock()

	i.announce(steps, now.stage)
	i.wake(steps, before, now)
	for _, x := range i.indexes {
		x.wake(wasComplete != (i.bad.size == 0) || before.differs(now, ""))
	}
	if i.onChange != nil {
		i.onChange()
	}
	if upstream != nil {
		i.client.poke()
	}
}

// judge puts a change through the informer's own filters, and stages it in the
// indexes.
func (i *Informer[T]) judge(c change[T]) step[T] {
	s := step[T]{cause: c, is: c.entry, told: i.objects.get(c.key)}
	s.was = cmp.Or(i.bad.get(c.key), s.told)
	var obj T
	switch {
	case c.body == nil:
		s.is = nil
	case i.choice != nil && !i.selected.names.Has(c.key.Namespace):
		s.is, s.cause.reason = nil, event.LeftFilter
	case c.err() == nil && (i.keep != nil || len(i.indexes) > 0):
		obj = c.body.object()
		kept := i.keep == nil
		if !kept {
			if err := i.guard("ObjectFilter", c.key, func() { kept = i.keep(obj) }); err != nil {
				s.is = c.with(unreadable[T]{err, c.body.labels()})
				break
			}
		}
		if !kept {
			s.is, s.cause.reason = nil, event.LeftFilter
		}
	}
	if s.was != s.is {
		for _, x := range i.indexes {
			x.stage(s, obj)
		}
	}
	return s
}

// tables returns what the step leaves in Informer.objects and Informer.bad. An
// object that goes bad is not deleted, so its last good state stays.
func (s step[T]) tables() (good, bad *entry[T]) {
	switch {
	case s.is == nil || s.is.err() == nil:
		return s.is, nil
	case s.replaces():
		return nil, s.is
	}
	return s.told, s.is
}

// replaces reports whether another object has taken the name.
func (s step[T]) replaces() bool {
	return s.told != nil && s.cause.uid != "" && s.cause.uid != s.told.uid
}

// announce posts the steps' events, and then the stage if it is a new one.
func (i *Informer[T]) announce(steps []step[T], now stage) {
	was := stage(i.stage.Load())
	for _, r := range i.handlers {
		for _, s := range steps {
			good, _ := s.tables()
			switch {
			case good == s.told:
			case s.told == nil:
				r.post(letter{new: good, initial: was < full})
			case s.replaces():
				r.post(letter{old: s.told, reason: event.Gone})
				if good != nil {
					r.post(letter{new: good})
				}
			case good == nil:
				r.post(letter{old: s.told, reason: s.cause.reason, version: s.removedAt()})
			default:
				r.post(letter{old: s.told, new: good})
			}
		}
		if now > was {
			r.post(letter{stage: now})
		}
	}
	i.stage.Store(uint32(max(was, now)))
}

// removedAt is the version that caused a delete, if a change to the object did.
func (s step[T]) removedAt() string {
	if s.cause.version == s.told.version {
		return ""
	}
	return s.cause.version
}

// reselect follows the namespaces of SelectNamespaces. It takes source.mu.
func (i *Informer[T]) reselect(now selection) {
	s := i.source
	s.mu.Lock()
	defer s.mu.Unlock()
	var changes []change[T]
	for namespace := range i.selected.names.SymmetricDifference(now.names) {
		changes = append(changes, s.replay(namespace)...)
	}
	i.selected = now
	i.apply(changes, i.upstream)
}

// clear drops everything, for Close.
func (i *Informer[T]) clear() {
	closed := unknown(errClosed)
	closed.closed, closed.err = true, fmt.Errorf("%s: %w", i.source.name.Load(), errClosed)
	indexes := i.indexes

	i.mu.Lock()
	i.objects, i.bad, i.health, i.indexes = table[T]{}, table[T]{}, closed, nil
	for _, x := range indexes {
		x.clear()
	}
	i.mu.Unlock()

	i.subscriptions.wakeWhere(i.source.kindName(), func(string) bool { return true })
	for _, x := range indexes {
		x.wake(true)
	}
}

func (i *Informer[T]) guard(what string, key types.NamespacedName, f func()) error {
	return guard(i.client.context(), what, i.source.name.Load(), key, f)
}

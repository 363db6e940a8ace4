package informer

import (
	"context"
	"slices"

	"github.com/reconq/reconq/internal/run"
)

// An Index finds an informer's objects by keys of your choosing.
type Index[T Object, K comparable] struct {
	informer *Informer[T]
	keys     func(T) []K
	topics   topics[K]
	staged   []indexStep[T, K] // guarded by source.mu
	flipped  bool              // the last commit made failed empty, or not

	// Guarded like Informer.objects.
	entries leanMap[K, *leanMap[*entry[T], struct{}]]
	keysOf  leanMap[*entry[T], []K] // kept, so that removing an object needs no call and no decoding
	failed  table[T]                // objects for which keys panicked
}

// An indexer is an Index with keys of any type. Its methods need source.mu, and
// commit and clear also Informer.mu.
type indexer[T Object] interface {
	stage(s step[T], obj T)
	commit()
	wake(all bool)
	clear()
}

type indexStep[T Object, K comparable] struct {
	step[T]
	oldKeys, newKeys []K
	failure          error
}

// NewIndex indexes i's objects, present and future, under the keys that the
// function gives for each. That must depend on the object alone, and neither
// change it, block nor write to the cluster. If it panics, lookups are
// ErrIncomplete until that object changes.
func NewIndex[T Object, K comparable](i *Informer[T], keys func(T) []K) *Index[T, K] {
	if keys == nil {
		panic("informer: NewIndex needs a function")
	}
	x := &Index[T, K]{informer: i, keys: keys}
	i.source.mu.Lock()
	defer i.source.mu.Unlock()
	for e := range i.objects.in("") {
		if i.bad.get(e.key) == nil {
			x.stage(step[T]{cause: change[T]{entry: e}, is: e}, e.body.object())
		}
	}
	x.commit() // nobody can read it yet
	x.staged = nil
	i.indexes = append(i.indexes, x)
	return x
}

// Lookup returns the objects under k, with the order and the errors of List. Any
// unreadable object makes it ErrIncomplete, since its keys are unknown.
func (x *Index[T, K]) Lookup(k K) ([]T, error) {
	return x.informer.query("", func(*entry[T]) bool { return true }, func(yield func(*entry[T]) bool) {
		if set := x.entries.m[k]; set != nil {
			for e := range set.m {
				if !yield(e) {
					return
				}
			}
		}
	}, &x.informer.bad, &x.failed)
}

// Fetch is Lookup that subscribes, as Informer.Fetch does: the running key is
// queued again when an object under k changes, arrives or leaves.
func (x *Index[T, K]) Fetch(ctx context.Context, k K) ([]T, error) {
	depend(ctx, func(s run.Subscriber) run.Topic { return x.topics.subscribe(k, s) })
	return x.Lookup(k)
}

func (x *Index[T, K]) stage(s step[T], obj T) {
	staged := indexStep[T, K]{step: s, oldKeys: x.keysOf.m[s.was]}
	if s.is != nil && s.is.err() == nil {
		staged.failure = x.informer.guard("an index function", s.is.key, func() { staged.newKeys = slices.Clone(x.keys(obj)) })
	}
	x.staged = append(x.staged, staged)
}

func (x *Index[T, K]) commit() {
	wasComplete := x.failed.size == 0
	for _, s := range x.staged {
		for _, k := range s.newKeys {
			if x.entries.m[k] == nil {
				x.entries.set(k, new(leanMap[*entry[T], struct{}]))
			}
			x.entries.m[k].set(s.is, struct{}{})
		}
		if len(s.newKeys) > 0 {
			x.keysOf.set(s.is, s.newKeys)
		}
		for _, k := range s.oldKeys {
			if set := x.entries.m[k]; set != nil {
				if set.delete(s.was); len(set.m) == 0 {
					x.entries.delete(k)
				}
			}
		}
		x.keysOf.delete(s.was)

		var failed *entry[T]
		if s.failure != nil {
			failed = s.is.with(unreadable[T]{cause: s.failure})
		}
		x.failed.set(s.cause.key, failed)
	}
	x.flipped = wasComplete != (x.failed.size == 0)
}

func (x *Index[T, K]) wake(all bool) { //nolint:unused // Called as an indexer.
	kind := x.informer.source.kindName()
	if all || x.flipped {
		wakeAll(x.topics.where(func(K) bool { return true }), run.Change{Kind: kind})
	}
	for _, s := range x.staged {
		wakeAll(x.topics.of(nil, slices.Concat(s.oldKeys, s.newKeys)...), s.change(kind))
	}
	x.staged = nil
}

func (x *Index[T, K]) clear() { //nolint:unused // Called as an indexer.
	x.entries, x.keysOf, x.failed = leanMap[K, *leanMap[*entry[T], struct{}]]{}, leanMap[*entry[T], []K]{}, table[T]{}
}

package cache

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/flat"
	"github.com/reconq/reconq/internal/shrink"
	"github.com/reconq/reconq/internal/store"
)

// An Index finds a View's objects by the keys that a function gives for each.
type Index struct {
	view *View

	// One of these two functions gives an object's keys.
	keys         func(api.Object) []any
	metadataKeys func(*store.Entry) []any

	topics   topics
	prepared []indexStep   // guarded by Source.mu
	contents indexContents // guarded like View.objects
}

// indexContents has each of a View's entries under its keys. An entry whose keys cannot be
// computed stays under the keys of its last good state, or under anyKey if it has had no good state.
type indexContents struct {
	buckets   shrink.Map[any, *indexBucket]
	bucketsOf shrink.Map[*store.Entry, []*indexBucket] // kept, so that a removal needs no decoding
	failures  shrink.Map[*store.Entry, error]
}

type indexBucket struct {
	key     any
	entries shrink.Map[*store.Entry, struct{}]
}

// anyKey files the objects whose keys are unknown, and which may therefore belong in any lookup.
type anyKey struct{}

type indexStep struct {
	step
	keys    []any
	failure error // why the keys cannot be computed
}

// NewIndex indexes the View's objects, present and future.
func (v *View) NewIndex(keys func(api.Object) []any) *Index {
	return v.addIndex(&Index{keys: keys})
}

func (v *View) addIndex(x *Index) *Index {
	x.view, x.topics.view = v, v
	v.source.change(func() {
		for e := range v.objects.In("") {
			if v.unreadable.Get(e.Key) == nil {
				x.prepareLocked(step{cause: store.Change{Entry: e}, is: e})
			}
		}
		for e := range v.unreadable.In("") {
			x.prepareLocked(step{cause: store.Change{Entry: e}, is: e})
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		x.commitLocked(new(wakeups))
		v.indexes = append(v.indexes, x)
	})
	return x
}

// Lookup returns the objects under a key, as View.List does.
func (x *Index) Lookup(key any) ([]api.Object, error) {
	return x.view.ReadAll(x.entries("", key))
}

// entries is Lookup in one namespace, or in all for "", without decoding the objects.
func (x *Index) entries(namespace string, key any) ([]*store.Entry, error) {
	if !isUsableKey(key) {
		return nil, fmt.Errorf("an index key of type %T cannot be compared", key)
	}
	return x.view.collect(namespace, func(r *result) {
		for _, key := range [...]any{key, anyKey{}} {
			bucket := x.contents.buckets.Get(key)
			if bucket == nil {
				continue
			}
			r.entries = slices.Grow(r.entries, bucket.entries.Len())
			for e := range bucket.entries.All() {
				if namespace == "" || e.Key.Namespace == namespace {
					r.add(e, x.contents.failures.Get(e))
				}
			}
		}
	})
}

// isUsableKey is false for a key that would panic a map, or that a map could never find
// again, such as a key that holds a NaN.
func isUsableKey(key any) bool {
	if _, usual := key.(string); usual || key == nil {
		return true
	}
	v := reflect.ValueOf(key)
	return v.Comparable() && v.Equal(v) //nolint:gocritic // NaN is not equal to itself.
}

// prepareLocked calls the index function for a step. It needs Source.mu.
func (x *Index) prepareLocked(s step) {
	prepared := indexStep{step: s}
	if s.is != nil {
		prepared.keys, prepared.failure = x.keysOf(s.is)
	}
	if prepared.failure != nil && x.metadataKeys == nil {
		prepared.keys = []any{anyKey{}}
		if s.was != nil && s.was.UID == s.is.UID {
			prepared.keys = nil
			for _, bucket := range x.contents.bucketsOf.Get(s.was) {
				prepared.keys = append(prepared.keys, bucket.key)
			}
		}
	}
	x.prepared = append(x.prepared, prepared)
}

func (x *Index) keysOf(e *store.Entry) (keys []any, err error) {
	if x.metadataKeys != nil {
		return x.metadataKeys(e), e.Body.Err()
	}
	source := x.view.source
	err = source.callWith(e, "an index function", func(obj api.Object) { keys = x.keys(obj) })
	keys = slices.DeleteFunc(keys, func(key any) bool {
		if isUsableKey(key) {
			return false
		}
		source.logObject(fmt.Errorf("a key of type %T cannot be compared", key), "An index leaves out one of an object's keys", e.Key)
		return true
	})
	return keys, err
}

// commitLocked applies the prepared steps. It needs Source.mu and View.mu.
func (x *Index) commitLocked(wake *wakeups) {
	for _, s := range x.prepared {
		touched := x.contents.remove(s.was)
		unmoved := slices.EqualFunc(touched, s.keys, func(b *indexBucket, key any) bool { return b.key == key })
		if s.is != nil {
			touched = append(touched, x.contents.add(s.is, s.keys, s.failure)...)
		}
		if s.silent && unmoved {
			continue
		}
		for _, bucket := range touched {
			if bucket.key == (anyKey{}) {
				x.topics.markAll(wake)
			} else {
				x.topics.mark(wake, "", bucket.key, s.change())
			}
		}
	}
	x.prepared = nil
}

func (c *indexContents) add(e *store.Entry, keys []any, failure error) []*indexBucket {
	buckets := make([]*indexBucket, len(keys))
	for i, key := range keys {
		if c.buckets.Get(key) == nil {
			key = flat.Detach(key)
			c.buckets.Set(key, &indexBucket{key: key})
		}
		buckets[i] = c.buckets.Get(key)
		buckets[i].entries.Set(e, struct{}{})
	}
	setIf(&c.bucketsOf, e, buckets, len(buckets) > 0)
	setIf(&c.failures, e, failure, failure != nil)
	return buckets
}

func (c *indexContents) remove(e *store.Entry) []*indexBucket {
	buckets := c.bucketsOf.Get(e)
	for _, bucket := range buckets {
		bucket.entries.Delete(e)
		if bucket.entries.Len() == 0 {
			c.buckets.Delete(bucket.key)
		}
	}
	c.bucketsOf.Delete(e)
	c.failures.Delete(e)
	return buckets
}

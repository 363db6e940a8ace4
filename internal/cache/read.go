package cache

import (
	"fmt"
	"iter"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// scoped returns a namespace that a caller has given, or "" if the resource has none.
func (v *View) scoped(namespace string) string {
	if r := v.source.resource.Load(); r != nil && !r.Namespaced {
		return ""
	}
	return namespace
}

// lookup returns a name's entry, or why reads cannot show the name.
func (v *View) lookup(key types.NamespacedName) (*store.Entry, error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if err := v.health.unavailable(key.Namespace); err != nil {
		return nil, err
	}
	if bad := v.unreadable.Get(key); bad != nil {
		return nil, bad.Body.Err()
	}
	return v.objects.Get(key), nil
}

// Get returns the object, or nil and no error if it is absent or filtered out.
func (v *View) Get(key types.NamespacedName) (api.Object, error) {
	_, obj, err := v.getEntry(key)
	return obj, err
}

func (v *View) getEntry(key types.NamespacedName) (*store.Entry, api.Object, error) {
	key.Namespace = v.scoped(key.Namespace)
	e, err := v.lookup(key)
	var obj api.Object
	if err == nil && e != nil {
		obj, err = e.Body.Read()
	}
	if err != nil {
		return nil, nil, v.objectUnavailable(key, err)
	}
	return e, obj, nil
}

// Len returns the number of objects that the View holds.
func (v *View) Len() int {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.objects.Len()
}

func (v *View) objectUnavailable(key types.NamespacedName, cause error) error {
	return fmt.Errorf("%s %v is %w: %w", v.source.name(), refOf(key), ErrUnavailable, cause)
}

func (v *View) listUnavailable(cause error) error {
	return fmt.Errorf("%s are %w: %w", v.source.name(), ErrUnavailable, cause)
}

// List returns the objects in a namespace, or in all for "", that match s. They are in
// the order of their keys.
func (v *View) List(namespace string, s labels.Selector) ([]api.Object, error) {
	namespace = v.scoped(namespace)
	v.indexLabels(namespace, s)
	matches := func(e *store.Entry) bool { return s.Empty() || s.Matches(e.Body.Labels()) }
	return v.query(namespace, func(yield func(*store.Entry, error) bool) {
		for e := range v.candidatesLocked(namespace, s) {
			if matches(e) && v.unreadable.Get(e.Key) == nil && !yield(e, nil) {
				return
			}
		}
		for e := range v.unreadable.In(namespace) {
			if matches(e) && !yield(e, e.Body.Err()) {
				return
			}
		}
	})
}

// query runs found under the read lock, and then decodes the objects. found yields each entry of the result
// with a nil error. It yields an entry with an error if the entry may belong in the result but cannot be
// shown.
func (v *View) query(namespace string, found iter.Seq2[*store.Entry, error]) ([]api.Object, error) {
	entries, err := v.collect(namespace, found)
	store.Sort(entries)
	return v.ReadAll(entries, err)
}

// ReadAll returns the objects of the entries that can be read. It returns err unchanged if err is not nil.
// Otherwise it returns an error that names an unreadable entry, if there is one.
func (v *View) ReadAll(entries []*store.Entry, err error) ([]api.Object, error) {
	objects := make([]api.Object, 0, len(entries))
	for _, e := range entries {
		if obj, problem := e.Body.Read(); problem == nil {
			objects = append(objects, obj)
		} else if err == nil {
			err = v.incomplete(fmt.Errorf("%v: %w", refOf(e.Key), problem))
		}
	}
	return objects, err
}

func (v *View) incomplete(missing error) error {
	return fmt.Errorf("the list of %s is %w: %w", v.source.name(), ErrIncomplete, missing)
}

func (v *View) collect(namespace string, found iter.Seq2[*store.Entry, error]) (entries []*store.Entry, err error) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if err := v.health.unavailable(namespace); err != nil {
		return nil, v.listUnavailable(err)
	}
	var firstBad *store.Entry
	var missing error
	for e, problem := range found {
		if problem == nil {
			entries = append(entries, e)
		} else if firstBad == nil || store.CompareKeys(e.Key, firstBad.Key) < 0 {
			firstBad, missing = e, fmt.Errorf("%v: %w", refOf(e.Key), problem)
		}
	}
	if namespace == "" && missing == nil {
		missing = v.health.missing()
	}
	if missing != nil {
		return entries, v.incomplete(missing)
	}
	return entries, nil
}

package cache

import (
	"fmt"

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
	return v.ReadAll(v.collect(namespace, func(r *result) {
		for e := range v.candidatesLocked(namespace, s) {
			if matches(e) && v.unreadable.Get(e.Key) == nil {
				r.add(e, nil)
			}
		}
		for e := range v.unreadable.In(namespace) {
			if matches(e) {
				r.add(e, e.Body.Err())
			}
		}
	}))
}

// A result gathers the entries of a list or a lookup.
type result struct {
	entries  []*store.Entry
	firstBad *store.Entry // of the entries that cannot be shown, the one with the lowest key
	problem  error        // why firstBad cannot be shown
}

// add takes an entry that belongs in the result. With a problem, the entry may belong but cannot be shown.
func (r *result) add(e *store.Entry, problem error) {
	if problem == nil {
		r.entries = append(r.entries, e)
	} else if r.firstBad == nil || store.CompareKeys(e.Key, r.firstBad.Key) < 0 {
		r.firstBad, r.problem = e, problem
	}
}

// collect calls search under the read lock, and returns the entries that search has found, in the order
// of their keys. The error says why some or all may be missing.
func (v *View) collect(namespace string, search func(*result)) ([]*store.Entry, error) {
	var r result
	defer func() { store.Sort(r.entries) }() // This runs once the lock has been released.
	v.mu.RLock()
	defer v.mu.RUnlock()
	if err := v.health.unavailable(namespace); err != nil {
		return nil, v.listUnavailable(err)
	}
	search(&r)
	if r.firstBad != nil {
		return r.entries, v.incomplete(fmt.Errorf("%v: %w", refOf(r.firstBad.Key), r.problem))
	}
	if namespace == "" && v.health.namespaces.Len() > 0 {
		return r.entries, v.incomplete(v.health.missing())
	}
	return r.entries, nil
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

package informer

import (
	"reflect"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/reconq/reconq/internal/event"
)

// A store is a feed's objects: the server's as of the cursor, but for the names
// that this client has since written or deleted, which are ahead of it.
type store[T Object] struct {
	objects table[T]
	ready   bool   // objects is complete
	ordered bool   // the server's versions can be compared
	cursor  string // the version of the last list, event or bookmark
	newest  string // the highest of the cursor and our own writes
	lists   int    // how many have been begun

	ahead   leanMap[types.NamespacedName, ownWrite[T]]
	deleted leanMap[identity, ownDelete]
}

// A change puts its entry in a cache or, if that has no body, takes the name out.
// The version of a removal is the one that caused it, or "".
type change[T Object] struct {
	*entry[T]
	reason event.Reason // of a removal
}

func removal[T Object](key types.NamespacedName, version string, reason event.Reason) change[T] {
	return change[T]{&entry[T]{key: key, version: version}, reason}
}

// A listing is a complete list.
type listing[T Object] struct {
	version string
	entries []*entry[T]
}

// after reports whether version a is known to be later than b.
func after(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

func isOrdered(version string) bool {
	_, err := resourceversion.CompareResourceVersion(version, version)
	return err == nil
}

// known returns the cached entry if it is the same version as e.
func (f *feed[T]) known(e *entry[T]) *entry[T] {
	f.mu.Lock()
	defer f.mu.Unlock()
	if cached := f.objects.get(e.key); f.ordered && e.sameVersion(cached) {
		return cached
	}
	return nil
}

// The methods below need source.mu, and return the changes to publish.

// put applies c, unless it changes nothing.
func (f *feed[T]) put(changes []change[T], c change[T]) []change[T] {
	cached, e := f.objects.get(c.key), c.entry
	if e.body == nil {
		e = nil
	}
	if cached == e {
		return changes
	}
	f.objects.set(c.key, e)
	return append(changes, c)
}

// empty drops everything, and makes the store unready.
func (f *feed[T]) empty(reason event.Reason) (changes []change[T]) {
	for e := range f.objects.in("") {
		changes = append(changes, removal[T](e.key, "", reason))
	}
	f.store = store[T]{lists: f.lists}
	return changes
}

// observe applies a watch event.
func (f *feed[T]) observe(e *entry[T], deleted bool) []change[T] {
	f.advance(e.version)
	if f.overtaken(e, deleted) {
		return nil
	}
	if deleted {
		return f.put(nil, removal[T](e.key, e.version, f.vanished()))
	}
	return f.put(nil, change[T]{e, event.LeftFilter})
}

// vanished is the reason for an object that the server no longer shows.
func (f *feed[T]) vanished() event.Reason {
	if f.selectors.canBeLeft() {
		return event.Unknown
	}
	return event.Gone
}

func (f *feed[T]) advance(version string) {
	if f.cursor = version; after(version, f.newest) {
		f.newest = version
	}
}

// replace makes the store equal to a list, but for our own later writes.
func (f *feed[T]) replace(list *listing[T]) []change[T] {
	f.ready, f.ordered = true, isOrdered(list.version)
	f.cursor, f.newest = list.version, list.version
	var want table[T]
	for _, e := range list.entries {
		want.set(e.key, e)
	}
	f.overlay(&want)

	changes := make([]change[T], 0, max(want.size-f.objects.size, 0))
	for cached := range f.objects.in("") {
		if want.get(cached.key) == nil {
			reason := f.vanished()
			if f.keep != nil {
				reason = event.Unknown // a list leaves out what the filter rejects
			}
			changes = f.put(changes, removal[T](cached.key, "", reason))
		}
	}
	putWanted := func(key types.NamespacedName) {
		if e := want.get(key); e != nil && !f.unchanged(f.objects.get(key), e) {
			changes = f.put(changes, change[T]{e, event.LeftFilter})
		}
	}
	for _, e := range list.entries { // in the server's order
		putWanted(e.key)
	}
	for key := range f.ahead.m {
		putWanted(key)
	}
	return changes
}

func (f *feed[T]) unchanged(cached, e *entry[T]) bool {
	if !e.sameVersion(cached) || e.body == nil {
		return false
	}
	return f.ordered || reflect.DeepEqual(cached.body.object(), e.body.object())
}

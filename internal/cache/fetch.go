package cache

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/store"
)

// A fetch is a read that also subscribes the running key to the result. The fetch subscribes before it
// reads, so that no change can be missed in between. Unlike a plain read, a fetch fails wherever no change
// could ever wake the key.

var errNeedsNamespace = api.Misusef("the resource has namespaces, and the key names none")

// subscribe makes the key whose run ctx belongs to, if there is one, depend on an object.
func (v *View) subscribe(ctx context.Context, key types.NamespacedName) {
	v.topics.subscribe(ctx, v.scoped(key.Namespace), objectName(key.Name), nil)
}

// Fetch is Get that subscribes.
func (v *View) Fetch(ctx context.Context, key types.NamespacedName) (api.Object, error) {
	_, obj, err := v.FetchEntry(ctx, key)
	return obj, err
}

// FetchEntry is Fetch that also returns the entry from which the object was read.
func (v *View) FetchEntry(ctx context.Context, key types.NamespacedName) (*store.Entry, api.Object, error) {
	v.subscribe(ctx, key)
	if err := v.checkFetchObject(key); err != nil {
		return nil, nil, v.objectUnavailable(key, err)
	}
	return v.getEntry(key)
}

// FetchList is List that subscribes.
func (v *View) FetchList(ctx context.Context, namespace string, s labels.Selector) ([]api.Object, error) {
	if _, selectable := s.Requirements(); selectable && run.From(ctx) != nil {
		v.topics.subscribe(ctx, v.scoped(namespace), fingerprint(s), s)
	}
	if err := v.checkFetch(namespace); err != nil {
		return nil, v.listUnavailable(err)
	}
	return v.List(namespace, s)
}

// Fetch is Lookup that subscribes.
func (x *Index) Fetch(ctx context.Context, key any) ([]api.Object, error) {
	return x.view.ReadAll(x.FetchEntries(ctx, "", key))
}

// FetchEntries is Fetch in one namespace, or in all for "", without decoding the objects.
func (x *Index) FetchEntries(ctx context.Context, namespace string, key any) ([]*store.Entry, error) {
	if isUsableKey(key) {
		x.topics.subscribe(ctx, "", key, nil)
	}
	if err := x.view.checkFetch(namespace); err != nil {
		return nil, x.view.listUnavailable(err)
	}
	return x.entries(namespace, key)
}

// checkFetch returns why the View will never hear of a change in a namespace, or in any for "".
func (v *View) checkFetch(namespace string) error {
	s := v.source
	if s.registry.stopped.Load() {
		return errStopped
	}
	if s.spec.IfNamespaced && namespace != "" && s.isNamespaced() && !s.spec.Namespaces.Has(namespace) {
		return api.Misusef("WithNamespaces leaves out the namespace %s", namespace)
	}
	return nil
}

func (v *View) checkFetchObject(key types.NamespacedName) error {
	if key.Namespace == "" && v.source.isNamespaced() {
		return errNeedsNamespace
	}
	return v.checkFetch(key.Namespace)
}

// isNamespaced is false until the resource has been discovered.
func (s *Source) isNamespaced() bool {
	r := s.resource.Load()
	return r != nil && r.Namespaced
}

// wakeAll wakes every key that has fetched from the View. It does not take Source.mu, which a
// user's function may be holding.
func (v *View) wakeAll() {
	wake := wakeups{kind: v.source.kindName()}
	v.mu.RLock()
	v.markAllLocked(&wake)
	v.mu.RUnlock()
	wake.deliver()
}

// markAllLocked needs View.mu.
func (v *View) markAllLocked(wake *wakeups) {
	v.topics.markAll(wake)
	for _, x := range v.indexes {
		x.topics.markAll(wake)
	}
}

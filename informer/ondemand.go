package informer

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/run"
)

// An OnDemand holds only the objects that some key has fetched, and has the writes for their
// resource. It suits Secrets and ConfigMaps, of which a controller reads a few among many. It is
// safe for concurrent use.
//
// It watches the metadata of the whole resource, or of each namespace of WithNamespaces, and drops
// every event about a name that no key has fetched. So it needs the rights to get, list and watch.
// It syncs, fails, shows its Client's writes and appears in Client.Snapshot as an Informer does.
type OnDemand[T Object] struct {
	*Writer[T]
	view *cache.View
}

// NewOnDemand returns an OnDemand for objects of type T, which is built in or registered with
// WithScheme. A mistake here is reported by Run and by Fetch. All of a Client's OnDemands of one
// type share their watch and their objects.
func NewOnDemand[T Object](c *Client) *OnDemand[T] {
	w := NewWriter[T](c)
	if w.typ.Form.IsGeneric() {
		w.err = api.Misusef("%v has no resource of its own, so it cannot be cached on demand", w.typ.Go)
	}
	config := Filter[T]{}.config(c)
	config.Target, config.Type, config.OnDemand = w.target, w.typ, true
	config.Description, config.Err = "on demand", w.err
	return &OnDemand[T]{Writer: w, view: c.caches.Open(config)}
}

// Fetch returns the object, or nil and no error if it is absent, and subscribes as Informer.Fetch
// does. With a context that is not a reconcile's, it is GetLive.
//
// The first Fetch of a name reads it from the server, once however many keys ask. The object, or its
// absence, is then held for as long as any key subscribes to it. A change wakes those keys, and
// the next Fetch reads the name again, so they see that version or a newer one. When the watch has
// expired, and before a new leader takes over, each held name is read again, and only the keys
// whose objects have changed are woken.
//
// If a read fails, the error wraps ErrUnavailable and the cause. Return it, so that the key is retried.
func (o *OnDemand[T]) Fetch(ctx context.Context, key types.NamespacedName) (T, error) {
	if run.From(ctx) == nil {
		return o.GetLive(ctx, key)
	}
	return as[T](o.view.FetchOnDemand(ctx, key))
}

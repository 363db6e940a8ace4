package informer

import (
	"cmp"
	"context"
	"iter"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
)

// An Informer is a cache of one resource, kept current by a watch, with the
// writes for that resource. It is safe for concurrent use.
//
// Informers of one Client with the same type, server-side filter and options, and
// no Transform, share a watch and a cache, so making another is cheap.
//
// An object that cannot be decoded, or that panics a filter, a transform, an index function or a
// handler, harms only itself. The log names the object without its contents, though the text of a panic
// is shown as it is. Handlers of whole objects hear nothing of an unreadable object until it is
// repaired or deleted. A response with an object of over 64 MiB is refused.
type Informer[T Object] struct {
	*Writer[T]
	view     *cache.View
	leavable string // what in its filter lets an object leave and still exist, or ""
}

// New returns an informer for all objects of type T, which is built in or
// registered with WithScheme. A mistake here is reported by Run, Err and reads.
func New[T Object](c *Client, opts ...Option) *Informer[T] {
	return NewFiltered(c, Filter[T]{}, opts...)
}

// NewFiltered is New for the objects that f chooses.
func NewFiltered[T Object](c *Client, f Filter[T], opts ...Option) *Informer[T] {
	w := NewWriter[T](c)
	if w.typ.Form.IsGeneric() {
		w.err = api.Misusef("%v has no resource of its own: use NewDynamic or NewMetadata", w.typ.Go)
	}
	return newInformer(w, f, opts)
}

// NewMetadata returns an informer for the metadata of any resource. The server
// sends nothing else.
func NewMetadata(c *Client, r schema.GroupVersionResource, f Filter[*metav1.PartialObjectMetadata], opts ...Option) *Informer[*metav1.PartialObjectMetadata] {
	return newInformer(writerFor[*metav1.PartialObjectMetadata](c, r), f, opts)
}

// NewDynamic returns an informer for any resource, with no Go type.
func NewDynamic(c *Client, r schema.GroupVersionResource, f Filter[*unstructured.Unstructured], opts ...Option) *Informer[*unstructured.Unstructured] {
	return newInformer(NewDynamicWriter(c, r), f, opts)
}

// NewFor is NewFiltered for a type that is known only at run time. example is of a
// built-in or registered type, or is an Unstructured or a PartialObjectMetadata with its
// apiVersion and kind set, and nothing else of it is read. Every object that the informer
// gives or takes has the same Go type, and it shares a cache with New's of that type.
func NewFor(c *Client, example Object, f Filter[Object], opts ...Option) *Informer[Object] {
	w := newWriter[Object](c, cmp.Or(reflect.TypeOf(example), reflect.TypeFor[Object]()))
	if w.typ.Form.IsGeneric() {
		if !api.IsNil(example) {
			w.target = api.TargetOfKind(example.GetObjectKind().GroupVersionKind())
		}
		w.err = w.target.Validate()
	}
	return newInformer(w, f, opts)
}

func newInformer[T Object](w *Writer[T], f Filter[T], opts []Option) *Informer[T] {
	var o options
	applyOptions(&o, opts, "Option")
	if o.mapping != nil {
		w.target = w.client.conn.Assume(o.mapping)
	}
	config := f.config(w.client)
	config.Target, config.Type = w.target, w.typ
	if o.shared {
		config.Holding = cache.Shared
	}
	config.Optional, config.KeepManagedFields = o.optional, o.keepManagedFields
	config.Err = cmp.Or(w.err, config.Err)
	view := w.client.caches.Open(config)
	return &Informer[T]{Writer: w, view: view, leavable: f.leavable(view)}
}

// Close ends the informer: its handlers are removed and are sent no deletes, its
// reads become ErrUnavailable, and keys that fetched from it are queued. The last
// user of a watch ends it and frees its cache. Writes go on working.
//
// An informer that lasts as long as its Client need not be closed.
func (i *Informer[T]) Close() { i.view.Close() }

// HasSynced reports whether the cache has been filled, and every handler has been
// given what it held then. It stays true through an outage, and is false for an
// Optional informer that has yet to be available.
func (i *Informer[T]) HasSynced() bool { return i.view.HasSynced() }

// WaitForSync waits until HasSynced, which suits an informer that is made after Run has
// begun. If ctx ends first, the error wraps both ctx's and the informer's Err. It fails at
// once if the informer can never work or is closed, or its Client has stopped.
func (i *Informer[T]) WaitForSync(ctx context.Context) error { return i.view.WaitForSync(ctx) }

// Err returns why the cache is not being kept current, naming the resource, or nil. Unless
// it is closed or its Client has stopped, the informer keeps trying.
//
// A cache that has synced stays readable through an outage. It is dropped when its resource
// is no longer served, when it has been forbidden for 5 minutes, or when its Client goes on
// to write thousands of objects that the failing watch never confirms.
//
// # Lists and watches
//
//   - A watch that ends or breaks is resumed.
//   - The informer lists again when a watch expires or sends an error, when five watches in a row fail
//     or end early and empty, and about every 12 hours. It sends events only for what changed.
//   - If lists work and watches do not, as without the right to watch, it lists again about every 30
//     seconds, and Err gives the cause.
//   - A watch that stays open and silent is replaced within 11 minutes, and Err says so until a watch
//     works. Any other request fails once it has made no progress for 2 minutes.
//   - After a 429 the informer waits, and repeats that request. A server answers so while it loads a new
//     CRD, so the first 10 seconds of 429s are in Err, but are neither logged nor counted as failures.
//   - A 404 drops the cache only if discovery, too, lacks the resource. A forbidden cache is dropped
//     because writes may still work, and would act on stale reads. Handlers then get a delete for each
//     object.
//   - If the server's versions have gone back, as after a restore of etcd, every informer of the Client
//     lists again. The versions may already have caught up, so a watch that is resumed after any failure
//     but a 429 is also followed by a list, within 10 minutes. Only if no request has failed, and the
//     versions have caught up, is a restore left to the 12-hourly list.
//
// Retries start after 200ms and double to 30 seconds, or to 5 seconds when the server refuses
// connections, forbids the request or lacks the resource.
//
// A first list asks for the latest state, so it holds every write that has returned. It is streamed if
// the server can do that and client-go's WatchListClient gate is on, as it is by default from v0.35.
// Otherwise it is one response, and comes in pages only after that has timed out. Before Kubernetes
// 1.31 the server reads all of a first list from etcd at once. Later lists come from the watch cache.
func (i *Informer[T]) Err() error { return i.view.Err() }

// Failures yields Err after each list or watch that fails, until ctx ends, the informer is closed
// or its Client stops. The informer does not wait for the loop's body, and failures that come
// while the body runs are yielded as one. An Optional resource's absence is not a failure.
func (i *Informer[T]) Failures(ctx context.Context) iter.Seq[error] { return i.view.Failures(ctx) }

package informer

import (
	"context"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// A Writer sends requests for objects of type T. It is safe for concurrent use,
// works without Run, and never changes its arguments. What it returns is the
// server's answer, untrimmed, and is the caller's own. Errors name the object and
// wrap the server's, so apierrors.IsConflict and its relatives work.
//
// When a write returns, the Client's informers of the same type show it, with two
// exceptions that get the watch's usual lag. One is a server whose resource
// versions are not numbers. The other is entering or leaving a FieldSelector by a
// field that the object does not hold as a plain value at that path, such as an
// empty spec.nodeName.
//
// Pass a reconcile's context: its queue then knows the changes made by Create,
// Update and Modify for the key's own, and does not let them cut a backoff short.
type Writer[T Object] struct {
	client *Client
	target target // zero if each object names its own kind
	err    error
}

// NewWriter returns a Writer that needs no watch. With Unstructured or
// PartialObjectMetadata it serves every kind, going by each object's own.
func NewWriter[T Object](c *Client) *Writer[T] {
	w := &Writer[T]{client: c}
	if !formOf[T]().generic() {
		w.target, w.err = targetOf[T](c)
	}
	return w
}

// NewDynamicWriter returns a Writer for one resource that has no Go type. Unlike
// NewWriter's, it can GetLive.
func NewDynamicWriter(c *Client, r schema.GroupVersionResource) *Writer[*unstructured.Unstructured] {
	return writerFor[*unstructured.Unstructured](c, r)
}

func writerFor[T Object](c *Client, r schema.GroupVersionResource) *Writer[T] {
	t := target{GroupVersion: r.GroupVersion(), plural: r.Resource}
	return &Writer[T]{client: c, target: t, err: t.validate()}
}

// GetLive reads an object from the server, whatever the caches and filters say. It
// returns nil and no error if the object is absent. It needs to know the resource,
// so for Unstructured use NewDynamicWriter or NewDynamic.
func (w *Writer[T]) GetLive(ctx context.Context, key types.NamespacedName) (obj T, err error) {
	c := &call[T]{Writer: w, verb: getting, key: key}
	if err = c.prepare(ctx, schema.GroupVersionKind{}, nil); err == nil {
		obj, _, err = c.get(ctx)
	}
	if apierrors.IsNotFound(err) {
		return obj, nil
	}
	return obj, c.explain(err)
}

// Create creates obj, and returns it as the server stored it.
func (w *Writer[T]) Create(ctx context.Context, obj T, opts ...WriteOption) (T, error) {
	return w.write(ctx, creating, obj, opts, func(c *call[T]) (T, error) {
		return c.sendWhole(ctx, http.MethodPost, obj)
	})
}

// Update replaces the object, on condition of its resourceVersion if it has one.
// As in client-go, that erases the fields which T does not know: prefer Modify.
// It is refused if the Client has a Transform for T.
func (w *Writer[T]) Update(ctx context.Context, obj T, opts ...WriteOption) (T, error) {
	return w.write(ctx, updating, obj, opts, func(c *call[T]) (T, error) {
		if trims[T](w.client, c.resource) {
			return *new(T), misusef("this client has a Transform for the type, so the object may be trimmed: use Modify")
		}
		c.base = obj.GetResourceVersion()
		return c.sendWhole(ctx, http.MethodPut, obj)
	})
}

// UpdateStatus is Update for the status subresource.
func (w *Writer[T]) UpdateStatus(ctx context.Context, obj T, opts ...WriteOption) (T, error) {
	return w.Update(ctx, obj, onStatus(opts)...)
}

func onStatus(opts []WriteOption) []WriteOption {
	return append([]WriteOption{Subresource("status")}, opts...)
}

// write prepares a call for obj, and words the error of send.
func (w *Writer[T]) write(ctx context.Context, v verb, obj T, opts []WriteOption, send func(*call[T]) (T, error)) (result T, err error) {
	c := &call[T]{Writer: w, verb: v}
	if isNil(obj) {
		return result, c.explain(misusef("the object is nil"))
	}
	c.key = keyOf(obj)
	var kind schema.GroupVersionKind
	if formOf[T]().generic() {
		kind = obj.GetObjectKind().GroupVersionKind()
	}
	if err = c.prepare(ctx, kind, opts); err == nil {
		result, err = send(c)
	}
	return result, c.explain(err)
}

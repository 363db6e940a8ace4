package informer

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/write"
)

// A Writer sends requests for objects of type T. It is safe for concurrent use,
// works without Run, and never changes its arguments. What it returns is the
// server's answer, untrimmed, and is the caller's own. Errors name the object and
// wrap the server's, so apierrors.IsConflict and its relatives work.
//
// When a write returns, the Client's informers of that resource and API version show it, if
// the reply can fill their Go type. A built-in type's protobuf does not fill Unstructured, and
// metadata fills only metadata. An object that is gone leaves all. Two more cases get the watch's usual
// lag. One is a server whose resource versions are not numbers. The other is entering or
// leaving a FieldSelector by a field that the object does not hold as a plain value at that
// path, such as an empty spec.nodeName.
//
// A JSON write that gives a value to a field which the server does not know is an error, unless
// it has AllowUnknown. An error keeps the server's reasons, without the values that it quoted, and
// never holds a Secret's contents. A request that makes no progress for
// 2 minutes fails, unless the config has a Timeout, and one that may have landed is not repeated.
//
// Pass a reconcile's context: its queue then slows a loop of writes, and does not let a change
// that is known to be the key's own cut a backoff short.
//
// The caches also have the watch's usual lag for a write that returns an error, for what a write causes
// in other objects, and for the final removal of a Namespace through NewMetadata, which cannot see the
// finalizers in its spec.
//
// Every write checks the reply. It is an error if the server has dropped a new value, as it does behind a closed
// feature gate, unless the write has AllowUnknown. A Create with a generateName only logs that error, since each
// retry would make another object.
//
// One object or patch may be sent to both sides of the status subresource, so Create, Update, Patch and Apply
// let the server take the half that belongs to their side. An edit that lies wholly on the other side is refused
// unsent. That is also how a reconciler that has forgotten a half finds out, in its next run.
//
// A webhook may quote anything, so its words about a Secret are withheld, and warnings about Secrets are not logged.
type Writer[T Object] struct {
	client *Client
	typ    api.Type
	target api.Target // zero if each object names its own kind
	err    error
}

// NewWriter returns a Writer that needs no watch. With Unstructured or
// PartialObjectMetadata it serves every kind, going by each object's own.
func NewWriter[T Object](c *Client) *Writer[T] { return newWriter[T](c, reflect.TypeFor[T]()) }

// newWriter returns a Writer for objects of a Go type, which is T or implements it.
func newWriter[T Object](c *Client, goType reflect.Type) *Writer[T] {
	if c == nil {
		panic("informer: the Client is nil")
	}
	w := &Writer[T]{client: c}
	w.typ, w.err = api.TypeOf(goType)
	if w.err == nil && !w.typ.Form.IsGeneric() {
		w.target, w.err = c.targetOf(w.typ)
	}
	return w
}

// NewDynamicWriter returns a Writer for one resource that has no Go type. Unlike
// NewWriter's, it can GetLive.
func NewDynamicWriter(c *Client, r schema.GroupVersionResource) *Writer[*unstructured.Unstructured] {
	return writerFor[*unstructured.Unstructured](c, r)
}

func writerFor[T Object](c *Client, r schema.GroupVersionResource) *Writer[T] {
	w := NewWriter[T](c)
	w.target = api.Target{GroupVersion: r.GroupVersion(), Plural: r.Resource}
	w.err = w.target.Validate()
	return w
}

// GetLive reads an object from the server, whatever the caches and filters say. It
// returns nil and no error if the object is absent. It needs to know the resource,
// so for Unstructured use NewDynamicWriter or NewDynamic.
func (w *Writer[T]) GetLive(ctx context.Context, key types.NamespacedName) (T, error) {
	obj, err := w.do(ctx, write.Getting, key, schema.GroupVersionKind{}, nil, func(c *write.Call) (api.Object, error) { return c.Get(ctx) })
	return obj, ignoreNotFound(err)
}

// write is do for a call on obj.
func (w *Writer[T]) write(ctx context.Context, v write.Verb, obj T, opts []WriteOption, send func(*write.Call) (api.Object, error)) (T, error) {
	var kind schema.GroupVersionKind
	switch {
	case api.IsNil(obj):
		return w.refuse(v, api.Misusef("the object is nil"))
	case w.err == nil && reflect.TypeOf(obj) != w.typ.Go:
		return w.refuse(v, api.Misusef("the object is a %T, not a %v", obj, w.typ.Go))
	case w.typ.Form.IsGeneric():
		kind = obj.GetObjectKind().GroupVersionKind()
	}
	return w.do(ctx, v, api.KeyOf(obj), kind, opts, send)
}

// do prepares a call, gives it to send, and words its error.
func (w *Writer[T]) do(ctx context.Context, v write.Verb, key types.NamespacedName, kind schema.GroupVersionKind, opts []WriteOption, send func(*write.Call) (api.Object, error)) (T, error) {
	c := &write.Call{Client: w.client.writes, Type: w.typ, Target: w.target, Verb: v, Key: key}
	applyOptions((*writeOptions)(&c.Options), opts, "WriteOption")
	if w.err != nil {
		return as[T](nil, c.Explain(w.err))
	}
	obj, err := c.Run(ctx, kind, send)
	return as[T](obj, c.Explain(err))
}

// refuse words the error of a call that has no object to name.
func (w *Writer[T]) refuse(v write.Verb, err error) (T, error) {
	return as[T](nil, fmt.Errorf("%s %v: %w", v, w.target, err))
}

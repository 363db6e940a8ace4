package informer

import (
	"context"
	"encoding/json"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
)

// Create creates obj, less its managedFields, and returns it as the server stored it.
func (w *Writer[T]) Create(ctx context.Context, obj T, opts ...WriteOption) (T, error) {
	return w.write(ctx, creating, obj, opts, func(c *call) (_ api.Object, err error) {
		var sent api.Object = obj
		if len(obj.GetManagedFields()) > 0 { // They are those of the object that it was copied from.
			sent, err = c.typ.Copy(obj)
			if err != nil {
				return nil, err
			}
			sent.SetManagedFields(nil)
		}
		return c.sendWhole(ctx, http.MethodPost, sent)
	})
}

// Update replaces the object, on condition of its resourceVersion if it has one. It is
// refused if the Client has a Transform for T.
//
// Fields that T does not know survive, as in Modify. For that it first reads the object,
// unless a cache holds that version and saw no such field in it.
func (w *Writer[T]) Update(ctx context.Context, obj T, opts ...WriteOption) (T, error) {
	return w.write(ctx, updating, obj, opts, func(c *call) (api.Object, error) { return c.update(ctx, obj) })
}

// UpdateStatus is Update for the status subresource.
func (w *Writer[T]) UpdateStatus(ctx context.Context, obj T, opts ...WriteOption) (T, error) {
	return w.Update(ctx, obj, onStatus(opts)...)
}

func onStatus(opts []WriteOption) []WriteOption {
	return append([]WriteOption{Subresource("status")}, opts...)
}

var errNotWhole = api.Misusef("metadata is not a whole object: use Modify, Patch or Apply")

func (c *call) update(ctx context.Context, obj api.Object) (api.Object, error) {
	switch {
	case c.typ.Form == api.Metadata:
		return nil, errNotWhole
	case c.client.caches.Trims(c.typ, c.resource):
		return nil, api.Misusef("this client has a Transform for the type, so the object may be trimmed: use Modify")
	}
	want, err := c.preconditionFor(ctx, obj)
	if err != nil {
		return nil, err
	}
	if c.typ.Form == api.Dynamic || c.isComplete(obj) {
		return c.sendWhole(ctx, http.MethodPut, obj)
	}

	live, err := c.readLive(ctx, want)
	if apierrors.IsNotFound(err) { // Some resources are created by an update.
		return c.sendWhole(ctx, http.MethodPut, obj)
	}
	if err != nil {
		return nil, err
	}
	view, err := c.encode(live.obj)
	if err != nil {
		return nil, err
	}
	wanted, err := c.encode(obj)
	if err != nil {
		return nil, err
	}
	merged, err := c.schema().Replace(live.stored, view, wanted)
	if err != nil {
		return nil, err
	}
	return c.sendDocument(ctx, http.MethodPut, merged, want.version)
}

// sendWhole sends obj as the request's body.
func (c *call) sendWhole(ctx context.Context, method string, obj api.Object) (api.Object, error) {
	if c.typ.Form == api.Metadata {
		return nil, errNotWhole
	}
	if !c.client.conn.SendsProto(c.typ) {
		data, err := json.Marshal(obj)
		if err != nil {
			return nil, api.Unencodable(err)
		}
		doc, err := mergepatch.Parse(data)
		if err != nil {
			return nil, api.Unencodable(err)
		}
		return c.sendDocument(ctx, method, doc, obj.GetResourceVersion())
	}
	data, err := api.Wrap(c.resource.GroupVersionKind(), obj.(api.Message))
	if err != nil {
		return nil, api.Unencodable(err)
	}
	return c.send(ctx, payload{
		method: method, contentType: runtime.ContentTypeProtobuf, data: data, base: obj.GetResourceVersion(),
		named: func(mergepatch.Document) mergepatch.Document { return contentOf(obj) },
	})
}

func (c *call) sendDocument(ctx context.Context, method string, doc mergepatch.Document, base string) (api.Object, error) {
	p, err := documentPayload(method, c.resource.GroupVersionKind(), doc, base)
	if err != nil {
		return nil, err
	}
	return c.send(ctx, p)
}

func documentPayload(method string, kind schema.GroupVersionKind, doc mergepatch.Document, base string) (payload, error) {
	doc["apiVersion"], doc["kind"] = kind.ToAPIVersionAndKind()
	data, err := json.Marshal(doc)
	if err != nil {
		return payload{}, api.Unencodable(err)
	}
	return payload{
		method: method, contentType: runtime.ContentTypeJSON, data: data, base: base,
		named: func(mergepatch.Document) mergepatch.Document { return doc },
	}, nil
}

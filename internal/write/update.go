package write

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
)

// Create posts obj without its managedFields. If obj has any, they describe the object that obj was copied
// from.
func (c *Call) Create(ctx context.Context, obj api.Object) (_ api.Object, err error) {
	if len(obj.GetManagedFields()) > 0 {
		obj, err = c.Type.Copy(obj)
		if err != nil {
			return nil, err
		}
		obj.SetManagedFields(nil)
	}
	stored, err := c.sendWhole(ctx, http.MethodPost, obj)
	if stored == nil && err == nil { // A create of a Binding, for one, is answered with a Status.
		return c.Type.Copy(obj)
	}
	return stored, err
}

// CreateObject is Create for an object's JSON.
func (c *Call) CreateObject(ctx context.Context, object mergepatch.Document) (api.Object, error) {
	stored, err := c.sendDocument(ctx, http.MethodPost, object, "")
	if stored == nil && err == nil {
		return nil, errors.New("the server created the object, but did not show it")
	}
	return stored, err
}

var errNotWhole = api.Misusef("metadata is not a whole object: use Modify, Patch or Apply")

// Update replaces the stored object with obj, and keeps the fields that the Go type lacks.
func (c *Call) Update(ctx context.Context, obj api.Object) (api.Object, error) {
	switch {
	case c.Type.Form == api.Metadata:
		return nil, errNotWhole
	case c.known().Trimmed:
		return nil, api.Misusef("this client has a Transform for the type, so the object may be trimmed: use Modify")
	}
	want, err := c.preconditionFor(ctx, obj)
	if err != nil {
		return nil, err
	}
	b, isCached := c.cachedBaseline(obj.GetUID(), obj.GetResourceVersion())
	holdsAll := c.Type.Form == api.Dynamic || c.isComplete(b)
	if !holdsAll || !isCached && c.Resource.HasSubresource("status") {
		b, err = c.readLive(ctx, want)
	}
	// Some resources are created by an update. An Unstructured is read only for the check below.
	if apierrors.IsNotFound(err) || holdsAll && (b.obj == nil || !c.Resource.HasSubresource("status")) {
		return c.sendWhole(ctx, http.MethodPut, obj)
	}
	if err != nil {
		return nil, err
	}

	was, is := b.obj, obj
	if holdsAll { // The JSON is then needed only to see what was edited.
		was, is = differingParts(was, is)
	}
	view, err := c.encode(was)
	if err != nil {
		return nil, err
	}
	wanted, err := c.encode(is)
	if err != nil {
		return nil, err
	}
	edited := mergepatch.ChangedMembers(authored(view), authored(wanted))
	if created := obj.GetCreationTimestamp(); created.IsZero() { // obj was never read, so what it leaves empty is no edit.
		edited = slices.DeleteFunc(edited, func(name string) bool { return mergepatch.IsEmpty(authored(wanted)[name]) })
	}
	if err := c.refuseIfAllDropped(ctx, edited); err != nil {
		return nil, err
	}
	if holdsAll {
		return c.sendWhole(ctx, http.MethodPut, obj)
	}
	merged, err := c.schema().Replace(b.stored, view, wanted)
	if err != nil {
		return nil, err
	}
	return c.sendDocument(ctx, http.MethodPut, merged, want.Version)
}

// sendWhole sends obj as the request's body.
func (c *Call) sendWhole(ctx context.Context, method string, obj api.Object) (api.Object, error) {
	if c.Type.Form == api.Metadata {
		return nil, errNotWhole
	}
	if !c.Conn.SendsProto(c.Type) {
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
	data, err := api.Wrap(c.Resource.GroupVersionKind(), obj.(api.Message))
	if err != nil {
		return nil, api.Unencodable(err)
	}
	return c.sendForObject(ctx, payload{
		method: method, contentType: runtime.ContentTypeProtobuf, data: data, base: obj.GetResourceVersion(),
		named: func(mergepatch.Document) mergepatch.Document { return ContentOf(obj) },
	})
}

func (c *Call) sendDocument(ctx context.Context, method string, doc mergepatch.Document, base string) (api.Object, error) {
	p, err := documentPayload(method, c.Resource.GroupVersionKind(), doc, base)
	if err != nil {
		return nil, err
	}
	return c.sendForObject(ctx, p)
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

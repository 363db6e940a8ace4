package write

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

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
	if err != nil {
		return nil, err
	}
	err = c.checkWhole(ctx, obj, stored)
	if err != nil && obj.GetName() == "" { // After an error, each retry would create one more object.
		klog.FromContext(ctx).Error(err, "Created an object that lacks some of its values", "kind", c.Resource.Kind, "object", klog.KObj(stored))
		return stored, nil
	}
	return stored, err
}

// checkWhole is checkOwnSide for all that obj sets.
func (c *Call) checkWhole(ctx context.Context, obj, reply api.Object) error {
	same := sameMembers(obj, reply).Delete("metadata")
	values, err := encodeWithout(obj, same.Has)
	if err != nil {
		return err
	}
	return c.checkOwnSide(ctx, mergepatch.Edit{After: values}, nil, reply)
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
	held, isCurrent := c.heldAt(obj.GetUID(), obj.GetResourceVersion())
	holdsAll, hasStatus := c.Type.Form == api.Dynamic || c.isComplete(held), c.Resource.HasSubresource("status")
	// If the Go type holds all, the stored object is needed only to see what was edited: whether the status was,
	// or a custom type's bool that is now omitted.
	var b baseline
	switch {
	case !holdsAll || hasStatus && !isCurrent:
		b, err = c.readLive(ctx, want)
	case isCurrent && (hasStatus || c.Type.Form == api.Custom):
		b, _ = c.baselineFrom(*held)
	}
	if !holdsAll && err != nil && !apierrors.IsNotFound(err) { // Some resources are created by an update.
		return nil, err
	}

	findEdit := sync.OnceValues(func() (mergepatch.Edit, error) { return c.editBetween(b.obj, obj) })
	if b.obj != nil && mayDiffer(b.obj, obj, c.willDrop) {
		edit, err := findEdit()
		if err == nil {
			err = c.refuseIfAllDropped(ctx, edit.Changed())
		}
		if err != nil {
			return nil, err
		}
	}
	var stored api.Object
	if holdsAll || b.obj == nil {
		stored, err = c.sendWhole(ctx, http.MethodPut, obj)
	} else {
		stored, err = c.replace(ctx, b, obj)
	}
	switch {
	case err != nil || !mayDiffer(obj, stored, func(string) bool { return true }):
		return stored, err
	case b.obj == nil || want.Version == "": // Nothing says which version the caller has edited.
		return stored, c.checkWhole(ctx, obj, stored)
	}
	edit, err := findEdit()
	if err != nil {
		return nil, err
	}
	return stored, c.checkOwnSide(ctx, edit, obj, stored)
}

// editBetween returns the edit that an update makes. An empty member across the status subresource is no edit,
// since the caller may have built the object anew.
func (c *Call) editBetween(was, is api.Object) (mergepatch.Edit, error) {
	before, after, err := encodeDiffering(was, is)
	before, after = Authored(before), Authored(after)
	for _, name := range mergepatch.ChangedMembers(before, after) {
		if c.isAcross(name) && (mergepatch.IsEmpty(after[name]) || isZero(is, name)) {
			delete(before, name)
			delete(after, name)
		}
	}
	return mergepatch.Edit{Before: before, After: after}, err
}

// replace sends obj with those fields of the server's object that the Go type lacks.
func (c *Call) replace(ctx context.Context, live baseline, obj api.Object) (api.Object, error) {
	view, wanted, err := encodeBoth(live.obj, obj)
	if err != nil {
		return nil, err
	}
	merged, err := c.schema().Replace(live.stored, view, wanted)
	if err != nil {
		return nil, err
	}
	return c.sendDocument(ctx, http.MethodPut, merged, obj.GetResourceVersion())
}

// sendWhole sends obj as the request's body.
func (c *Call) sendWhole(ctx context.Context, method string, obj api.Object) (api.Object, error) {
	if c.Type.Form == api.Metadata {
		return nil, errNotWhole
	}
	kind, base := c.Resource.GroupVersionKind(), obj.GetResourceVersion()
	if c.Conn.SendsProto(c.Type) {
		data, err := api.Wrap(kind, obj.(api.Message))
		if err != nil {
			return nil, api.Unencodable(err)
		}
		return c.sendForObject(ctx, payload{
			method: method, contentType: runtime.ContentTypeProtobuf, data: data, base: base,
			named: func(mergepatch.Document) mergepatch.Document { return ContentOf(obj) },
		})
	}
	p, err := jsonPayload(method, obj, base)
	if err != nil {
		return nil, err
	}
	if obj.GetObjectKind().GroupVersionKind() != kind {
		return c.sendDocument(ctx, method, p.named(nil), base)
	}
	return c.sendForObject(ctx, p)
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
	return jsonPayload(method, doc, base)
}

func jsonPayload(method string, object any, base string) (payload, error) {
	data, err := json.Marshal(object)
	if err == nil && data[0] != '{' {
		err = errors.New("it is not a JSON object")
	}
	if err != nil {
		return payload{}, api.Unencodable(err)
	}
	named := func(mergepatch.Document) mergepatch.Document {
		doc, _ := mergepatch.Parse(data) // It is a well-formed object.
		return doc
	}
	return payload{method: method, contentType: runtime.ContentTypeJSON, data: data, base: base, named: named}, nil
}

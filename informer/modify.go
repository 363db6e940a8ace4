package informer

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
)

// Modify calls change on a copy of obj and patches the difference. If there is
// none it sends nothing, and returns the copy. The patch is conditional on obj's
// resourceVersion, if it has one; on a conflict, return the error and let the
// queue retry.
//
// Fields that T does not know survive, unless change removes the list item, map
// entry or pointer that they lie under. For that, changing a list of objects or
// zeroing an omitzero struct first reads the live object, and fails if it cannot
// tell which item such a field belongs to. If the Client has a Transform for T,
// change is given the live object in any case. Both need the right to get it.
func (w *Writer[T]) Modify(ctx context.Context, obj T, change func(T), opts ...WriteOption) (T, error) {
	return w.write(ctx, patching, obj, opts, func(c *call) (api.Object, error) {
		c.base = obj.GetResourceVersion()
		return c.modify(ctx, obj, func(obj api.Object) { change(obj.(T)) })
	})
}

// ModifyStatus is Modify for the status subresource.
func (w *Writer[T]) ModifyStatus(ctx context.Context, obj T, change func(T), opts ...WriteOption) (T, error) {
	return w.Modify(ctx, obj, change, onStatus(opts)...)
}

func (c *call) modify(ctx context.Context, obj api.Object, change func(api.Object)) (none api.Object, err error) {
	var live map[string]any
	if c.client.caches.Trims(c.typ, c.resource) {
		if obj, live, err = c.readLive(ctx); err != nil {
			return none, err
		}
	}
	changed := api.Copy(obj)
	change(changed)
	if keyOf(changed) != keyOf(obj) {
		return none, api.Misusef("the name and namespace cannot be changed")
	}
	changed.SetResourceVersion(obj.GetResourceVersion())
	before, err1 := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	after, err2 := runtime.DefaultUnstructuredConverter.ToUnstructured(changed)
	if err := errors.Join(err1, err2); err != nil {
		return none, err
	}
	edit := mergepatch.Edit{Before: before, After: after, Decode: c.fromUnstructured}
	if len(edit.Patch()) == 0 {
		return changed, nil
	}

	if c.typ.Form != api.Dynamic && edit.MayLoseFields() {
		if live == nil {
			if _, live, err = c.readLive(ctx); err != nil {
				return none, err
			}
		}
		if err := edit.Restore(live); err != nil {
			return none, err
		}
	}
	patch := edit.Patch()
	if version := obj.GetResourceVersion(); version != "" {
		if err := unstructured.SetNestedField(patch, version, "metadata", "resourceVersion"); err != nil {
			return none, err
		}
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return none, err
	}
	return c.send(ctx, http.MethodPatch, string(types.MergePatchType), body)
}

func (c *call) fromUnstructured(content map[string]any) any {
	obj := c.typ.New()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, obj); err != nil {
		return err
	}
	return obj
}

// readLive returns the server's object, as a T and with every field, provided
// that it is still the version that the caller saw.
func (c *call) readLive(ctx context.Context) (obj api.Object, content map[string]any, err error) {
	req := c.request(http.MethodGet)
	req.JSONOnly = true
	result, err := c.read(ctx, req)
	if err != nil {
		return nil, nil, err
	}
	obj = result.Object
	if version := obj.GetResourceVersion(); c.base != "" && version != c.base {
		c.client.caches.BeginWrite(c.resource, c.key).Conflicted(c.base)
		return nil, nil, apierrors.NewConflict(c.resource.GroupResource(), c.key.Name,
			fmt.Errorf("the object has been modified: it is at version %s, not %s", version, c.base))
	}
	err = result.Raw.Decode(&content)
	return obj, content, err
}

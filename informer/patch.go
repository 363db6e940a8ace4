package informer

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconq/reconq/internal/api"
)

// Patch sends a patch for the object that obj names. It is unconditional, unless
// the patch itself or IfUnchanged says otherwise. Build the patch with a JSON
// encoder, never by joining strings.
func (w *Writer[T]) Patch(ctx context.Context, obj T, pt types.PatchType, patch []byte, opts ...WriteOption) (T, error) {
	v := patching
	if pt == types.ApplyPatchType {
		v = applying
	}
	return w.write(ctx, v, obj, opts, func(c *call) (_ api.Object, err error) {
		if c.options.ifUnchanged {
			if patch, err = conditional(pt, patch, obj.GetResourceVersion()); err != nil {
				return nil, api.Misusef("IfUnchanged cannot be added to the patch: %w", err)
			}
		}
		return c.send(ctx, http.MethodPatch, string(pt), patch)
	})
}

// conditional makes a patch set the resourceVersion, which the server then checks.
func conditional(pt types.PatchType, patch []byte, version string) ([]byte, error) {
	if version == "" {
		return patch, nil
	}
	if pt == types.JSONPatchType {
		var steps []any
		if err := json.Unmarshal(patch, &steps); err != nil {
			return nil, err
		}
		return json.Marshal(append(steps, map[string]string{"op": "replace", "path": "/metadata/resourceVersion", "value": version}))
	}
	var object unstructured.Unstructured
	if err := json.Unmarshal(patch, &object.Object); err != nil {
		return nil, err
	}
	object.SetResourceVersion(version)
	return json.Marshal(object.Object)
}

// Apply creates or changes an object by server-side apply. config is one of
// client-go's apply configurations or an Unstructured, and holds every field that
// the manager wants: those that it applied before and now leaves out are removed.
//
// A typed object is refused, since it would claim its zero values. A controller
// that owns the object passes Force.
func (w *Writer[T]) Apply(ctx context.Context, config any, manager string, opts ...WriteOption) (T, error) {
	body, header, err := encodeConfiguration(config)
	if err != nil {
		return w.refuse(applying, err)
	}
	if manager == "" {
		return w.refuse(applying, errOneManager)
	}
	return w.do(ctx, applying, keyOf(&header), header.GroupVersionKind(), opts, func(c *call) (api.Object, error) {
		if c.options.manager != "" && c.options.manager != manager {
			return nil, errOneManager
		}
		c.options.manager = manager
		return c.send(ctx, http.MethodPatch, string(types.ApplyPatchType), body)
	})
}

var errOneManager = api.Misusef("it needs one field manager, as its argument")

func encodeConfiguration(config any) (body []byte, header metav1.PartialObjectMetadata, err error) {
	switch config := config.(type) {
	case unstructured.Unstructured:
		return encodeConfiguration(&config)
	case runtime.Unstructured:
	case runtime.Object:
		return nil, header, api.Misusef("%T would claim its zero values: pass an apply configuration or an Unstructured", config)
	}
	if body, err = json.Marshal(config); err != nil {
		return nil, header, err
	}
	if json.Unmarshal(body, &header) != nil || header.APIVersion == "" || header.Kind == "" || header.Name == "" {
		return nil, header, api.Misusef("the %T needs an apiVersion, a kind and well-formed metadata with a name", config)
	}
	if header.ManagedFields != nil { // The server refuses them, and a cached object may have them.
		var object unstructured.Unstructured
		if err := json.Unmarshal(body, &object.Object); err != nil {
			return nil, header, err
		}
		object.SetManagedFields(nil)
		body, err = json.Marshal(object.Object)
	}
	return body, header, err
}

package informer

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
)

// Apply creates or changes an object by server-side apply. config is one of
// client-go's apply configurations or an Unstructured, and holds every field that
// the manager wants: those that it applied before and now leaves out are removed. Its
// managedFields are not sent, and its UID is a precondition as in Patch.
//
// A typed object is refused, since it would claim its zero values. So is one that has a
// creationTimestamp, and so was read, if the Client has a Transform for its resource. A
// controller that owns the object passes Force.
func (w *Writer[T]) Apply(ctx context.Context, config any, manager string, opts ...WriteOption) (T, error) {
	object, header, err := encodeConfiguration(config)
	if err != nil {
		return w.refuse(applying, err)
	}
	return w.do(ctx, applying, keyOf(header), header.GroupVersionKind(), opts, func(c *call) (api.Object, error) {
		switch {
		case manager == "" || c.options.manager != "" && c.options.manager != manager:
			return nil, api.Misusef("it needs one field manager, as its argument")
		case !header.CreationTimestamp.IsZero() && c.client.caches.TrimsAnyType(c.resource):
			return nil, api.Misusef("this client has a Transform for the resource, so an object that was read may be trimmed, and applying it would remove the rest: use Modify")
		}
		c.options.manager = manager
		return c.patch(ctx, header, patch{typ: types.ApplyPatchType, object: object})
	})
}

func encodeConfiguration(config any) (object mergepatch.Document, header *metav1.PartialObjectMetadata, err error) {
	switch config := config.(type) {
	case unstructured.Unstructured:
		return encodeConfiguration(&config)
	case runtime.Unstructured:
	case runtime.Object:
		return nil, nil, api.Misusef("%T would claim its zero values: pass an apply configuration or an Unstructured", config)
	}
	data, err := json.Marshal(config)
	if err != nil {
		return nil, nil, api.Unencodable(err)
	}
	header = new(metav1.PartialObjectMetadata)
	object, err = mergepatch.Parse(data)
	if err != nil || (api.Raw{Data: data}).Decode(header) != nil || header.APIVersion == "" || header.Kind == "" || header.Name == "" {
		return nil, nil, api.Misusef("the %T needs an apiVersion, a kind and well-formed metadata with a name", config)
	}
	dropManagedFields(object)
	return object, header, nil
}

// dropManagedFields is for an object that may have been read. The server refuses them in an
// apply, and would take them over in a create.
func dropManagedFields(object mergepatch.Document) {
	metadata, _ := object["metadata"].(mergepatch.Document)
	delete(metadata, "managedFields")
}

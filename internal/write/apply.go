package write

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

// Apply sends a result of EncodeConfiguration as a server-side apply.
func (c *Call) Apply(ctx context.Context, object mergepatch.Document, header *metav1.PartialObjectMetadata, manager string) (api.Object, error) {
	switch {
	case manager == "" || c.Options.Manager != "" && c.Options.Manager != manager:
		return nil, api.Misusef("it needs one field manager, as its argument")
	case !header.CreationTimestamp.IsZero() && c.known().TrimmedInAnyType:
		return nil, api.Misusef("this client has a Transform for the resource, so an object that was read may be trimmed, and applying it would remove the rest: use Modify")
	}
	c.Options.Manager = manager
	return c.patchAndCheck(ctx, header, patch{typ: types.ApplyPatchType, object: object})
}

// EncodeConfiguration returns the JSON of an apply configuration or an Unstructured, and its kind
// and metadata.
func EncodeConfiguration(config any) (object mergepatch.Document, header *metav1.PartialObjectMetadata, err error) {
	switch config := config.(type) {
	case unstructured.Unstructured:
		return EncodeConfiguration(&config)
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
	dropManagedFields(object) // The server refuses an apply that has them.
	return object, header, nil
}

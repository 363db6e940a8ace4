package write

import (
	"context"
	"net/url"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/run"
)

// A Client is what writes need of an informer.Client.
type Client struct {
	Server  *url.URL
	Conn    *api.Conn
	Caches  *cache.Registry
	Schemes []*runtime.Scheme // in the order in which they are asked
	Shadow  *run.Shadow       // nil unless the Client itself is a shadow
}

// IsShadow reports whether a write with ctx is a shadow's, which the transport turns into a dry run.
func (c *Client) IsShadow(ctx context.Context) bool {
	return c.Shadow != nil || run.ShadowOf(ctx) != nil
}

// KindOf returns the kind that obj states, or else that of its Go type.
func (c *Client) KindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	if kind := obj.GetObjectKind().GroupVersionKind(); kind.Kind != "" && kind.Version != "" {
		return kind, nil
	}
	for _, s := range c.Schemes {
		kinds, _, _ := s.ObjectKinds(obj)
		for _, kind := range kinds {
			if kind.Version != runtime.APIVersionInternal {
				return kind, nil
			}
		}
	}
	return schema.GroupVersionKind{}, api.Misusef("the type %T is not registered: pass its scheme to WithScheme", obj)
}

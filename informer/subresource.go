package informer

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/write"
)

// GetSubresource reads a subresource of obj from the server, such as "scale" into an
// autoscalingv1.Scale. Unlike for GetLive, an absent object is the server's NotFound. A
// subresource that is not served is ErrNotServed.
func (w *Writer[T]) GetSubresource(ctx context.Context, obj T, name string, into runtime.Object) error {
	return w.onSubresource(ctx, write.Getting, obj, name, into, nil, func(c *write.Call) error { return c.GetSubresource(ctx, into) })
}

// CreateSubresource posts body to a subresource of obj, such as a TokenRequest to "token" or a
// Binding to "binding". The reply replaces body, unless it is a Status.
//
// What is sent has obj's name, namespace and UID, unless body has its own. If a cache may hold obj, the
// object is read from the server after the write, so that the cache shows the effect. Without the right to
// get the object, the cache has the watch's usual lag.
func (w *Writer[T]) CreateSubresource(ctx context.Context, obj T, name string, body runtime.Object, opts ...WriteOption) error {
	return w.onSubresource(ctx, write.Creating, obj, name, body, opts, func(c *write.Call) error {
		return c.SendSubresource(ctx, http.MethodPost, obj, body)
	})
}

// UpdateSubresource is CreateSubresource for a subresource that is replaced, as "scale" is. The write is
// conditional on body's resourceVersion. If body has none, IfUnchanged makes the write conditional on obj's
// resourceVersion.
func (w *Writer[T]) UpdateSubresource(ctx context.Context, obj T, name string, body runtime.Object, opts ...WriteOption) error {
	return w.onSubresource(ctx, write.Updating, obj, name, body, opts, func(c *write.Call) error {
		return c.SendSubresource(ctx, http.MethodPut, obj, body)
	})
}

func (w *Writer[T]) onSubresource(ctx context.Context, v write.Verb, obj T, name string, body runtime.Object, opts []WriteOption, send func(*write.Call) error) error {
	_, err := w.write(ctx, v, obj, opts, func(c *write.Call) (api.Object, error) {
		if err := c.UseSubresource(name, body); err != nil {
			return nil, err
		}
		return nil, send(c)
	})
	return err
}

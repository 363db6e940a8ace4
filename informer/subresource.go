package informer

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/run"
)

// GetSubresource reads a subresource of obj from the server, such as "scale" into an
// autoscalingv1.Scale. Unlike for GetLive, an absent object is the server's NotFound. A
// subresource that is not served is ErrNotServed.
func (w *Writer[T]) GetSubresource(ctx context.Context, obj T, name string, into runtime.Object) error {
	return w.onSubresource(ctx, getting, obj, name, into, nil, func(c *call) error {
		req := c.request(http.MethodGet)
		req.Subresource, req.JSONOnly = name, true
		reply, err := c.client.conn.Do(ctx, req)
		if err != nil {
			return err
		}
		return c.fill(into, reply)
	})
}

// CreateSubresource posts body to a subresource of obj, such as a TokenRequest to "token" or a
// Binding to "binding". The reply replaces body, unless it is a Status.
//
// What is sent has obj's name, namespace and UID, unless body has its own. If a cache may hold
// obj, that is then read, so that the cache shows the effect. Without the right to get it, the
// cache has the watch's usual lag.
func (w *Writer[T]) CreateSubresource(ctx context.Context, obj T, name string, body runtime.Object, opts ...WriteOption) error {
	return w.onSubresource(ctx, creating, obj, name, body, opts, func(c *call) error { return c.sendBody(ctx, http.MethodPost, obj, body) })
}

// UpdateSubresource is CreateSubresource for one that is replaced, as "scale" is. It is conditional
// on body's resourceVersion, if that has one, or else on obj's with IfUnchanged.
func (w *Writer[T]) UpdateSubresource(ctx context.Context, obj T, name string, body runtime.Object, opts ...WriteOption) error {
	return w.onSubresource(ctx, updating, obj, name, body, opts, func(c *call) error { return c.sendBody(ctx, http.MethodPut, obj, body) })
}

func (w *Writer[T]) onSubresource(ctx context.Context, v verb, obj T, name string, body runtime.Object, opts []WriteOption, send func(*call) error) error {
	_, err := w.write(ctx, v, obj, opts, func(c *call) (api.Object, error) {
		switch value := reflect.ValueOf(body); {
		case name == "" || cmp.Or(c.options.subresource, name) != name:
			return nil, api.Misusef("it needs one subresource, as its argument")
		case value.Kind() != reflect.Pointer || value.IsNil():
			return nil, api.Misusef("the %s needs a pointer to an object", name)
		}
		c.options.subresource = name
		if c.typ.Form == api.Metadata { // The reply would be cut down to its metadata.
			c.typ = unstructuredType
		}
		return nil, send(c)
	})
	return err
}

// sendBody writes to a subresource. One that takes the object itself, as status does, is left to
// Update, which keeps the fields that the Go type lacks.
func (c *call) sendBody(ctx context.Context, method string, obj api.Object, body runtime.Object) error {
	kind, err := c.client.kindOf(body)
	if err != nil {
		return err
	}
	sent, err := c.address(ctx, body, obj)
	if err != nil {
		return err
	}
	if method == http.MethodPut && kind == c.resource.GroupVersionKind() && reflect.TypeOf(body) == c.typ.Go {
		stored, err := c.update(ctx, sent)
		if err == nil {
			reflect.ValueOf(body).Elem().Set(reflect.ValueOf(stored).Elem())
		}
		return err
	}
	doc, err := c.encode(sent)
	if err != nil {
		return err
	}
	p, err := documentPayload(method, kind, doc, sent.GetResourceVersion())
	if err != nil {
		return err
	}

	write := c.client.caches.BeginWrite(c.resource, c.key)
	reply, err := c.sendStrictly(ctx, p)
	if apierrors.IsConflict(err) {
		write.Conflicted(p.base)
	}
	if err != nil {
		return c.explainReplacement(err)
	}
	if !c.options.dryRun && !(api.Route{Target: c.target, Subresource: c.options.subresource}).StoresNothing() {
		c.noteSubresource(ctx, write, reply)
		c.showLive(ctx, write)
	}
	if reply.Kind == "Status" {
		return nil
	}
	return c.fill(body, reply)
}

// noteSubresource tells the run of a reply that has the object's new version, as a Scale does, so
// that a loop of such writes is slowed. It never counts as the key's own.
func (c *call) noteSubresource(ctx context.Context, write *cache.Write, reply api.Reply) {
	m, err := reply.Metadata()
	if err != nil || m.ResourceVersion == "" || write.Held(cache.Result{Object: &metav1.PartialObjectMetadata{ObjectMeta: *m}}) {
		return
	}
	c.client.written.Add(m.UID, m.ResourceVersion)
	if record := run.From(ctx); record != nil {
		record.Wrote(run.Write{Change: c.change(c.key, m.UID, m.ResourceVersion)})
	}
}

// address returns a copy of body that names obj.
func (c *call) address(ctx context.Context, body runtime.Object, obj api.Object) (api.Object, error) {
	given, ok := body.(api.Object)
	if !ok {
		return nil, api.Misusef("a %T has no metadata", body)
	}
	sent, err := c.typ.Copy(given)
	if err != nil {
		return nil, err
	}
	sent.SetName(cmp.Or(sent.GetName(), c.key.Name))
	sent.SetNamespace(cmp.Or(sent.GetNamespace(), c.key.Namespace))
	sent.SetUID(cmp.Or(sent.GetUID(), obj.GetUID()))
	if c.options.ifUnchanged && sent.GetResourceVersion() == "" {
		want, err := c.preconditionFor(ctx, obj)
		sent.SetResourceVersion(want.version)
		return sent, err
	}
	return sent, nil
}

// fill replaces all that into holds with a reply.
func (c *call) fill(into runtime.Object, reply api.Reply) error {
	if kind, err := c.client.kindOf(into); err == nil && kind.Kind != reply.Kind {
		return fmt.Errorf("the server's answer is a %.63s, not a %s", reply.Kind, kind.Kind)
	}
	filled := reflect.New(reflect.TypeOf(into).Elem())
	if reply.Decode(filled.Interface()) != nil { // Its error may quote a token.
		return fmt.Errorf("the server's answer cannot be decoded as a %T", into)
	}
	reflect.ValueOf(into).Elem().Set(filled.Elem())
	return nil
}

package write

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconq/reconq/internal/api"
)

// UseSubresource points the Call at a subresource, whose reply is to fill body.
func (c *Call) UseSubresource(name string, body runtime.Object) error {
	switch value := reflect.ValueOf(body); {
	case name == "" || cmp.Or(c.Options.Subresource, name) != name:
		return api.Misusef("it needs one subresource, as its argument")
	case value.Kind() != reflect.Pointer || value.IsNil():
		return api.Misusef("the %s needs a pointer to an object", name)
	}
	c.Options.Subresource = name
	if c.Type.Form == api.Metadata { // The reply would be cut down to its metadata.
		c.Type = unstructuredType
	}
	return nil
}

// GetSubresource reads the Call's subresource.
func (c *Call) GetSubresource(ctx context.Context, into runtime.Object) error {
	req := c.request(http.MethodGet)
	req.Subresource, req.JSONOnly = c.Options.Subresource, true
	reply, err := c.Conn.Do(ctx, req)
	if err != nil {
		return err
	}
	return c.fill(into, reply)
}

// SendSubresource writes body to the Call's subresource of obj, and replaces body with the reply.
// A body that is the object itself, as for status, goes through Update, which keeps the fields that
// the Go type lacks.
func (c *Call) SendSubresource(ctx context.Context, method string, obj api.Object, body runtime.Object) error {
	kind, err := c.KindOf(body)
	if err != nil {
		return err
	}
	sent, err := c.address(ctx, body, obj)
	if err != nil {
		return err
	}
	if method == http.MethodPut && kind == c.Resource.GroupVersionKind() && reflect.TypeOf(body) == c.Type.Go {
		stored, err := c.Update(ctx, sent)
		if err == nil {
			reflect.ValueOf(body).Elem().Set(reflect.ValueOf(stored).Elem())
		}
		return err
	}
	doc, err := encode(sent)
	if err != nil {
		return err
	}
	p, err := documentPayload(method, kind, doc, sent.GetResourceVersion())
	if err != nil {
		return err
	}

	p.argument = obj
	a, err := c.send(ctx, p, func() (api.Reply, error) { return c.sendStrictly(ctx, p) })
	if err != nil || a.reply.Kind == "Status" {
		return err
	}
	return c.fill(body, a.reply)
}

// address returns a copy of body that names obj.
func (c *Call) address(ctx context.Context, body runtime.Object, obj api.Object) (api.Object, error) {
	given, ok := body.(api.Object)
	if !ok {
		return nil, api.Misusef("a %T has no metadata", body)
	}
	sent, err := c.Type.Copy(given)
	if err != nil {
		return nil, err
	}
	sent.SetName(cmp.Or(sent.GetName(), c.Key.Name))
	sent.SetNamespace(cmp.Or(sent.GetNamespace(), c.Key.Namespace))
	sent.SetUID(cmp.Or(sent.GetUID(), obj.GetUID()))
	if c.Options.IfUnchanged && sent.GetResourceVersion() == "" {
		want, err := c.preconditionFor(ctx, obj)
		sent.SetResourceVersion(want.Version)
		return sent, err
	}
	return sent, nil
}

// fill decodes a reply, and overwrites the whole of into with the result.
func (c *Call) fill(into runtime.Object, reply api.Reply) error {
	if kind, err := c.KindOf(into); err == nil && kind.Kind != reply.Kind {
		return fmt.Errorf("the server's answer is a %.63s, not a %s", reply.Kind, kind.Kind)
	}
	filled := reflect.New(reflect.TypeOf(into).Elem())
	if reply.Decode(filled.Interface()) != nil { // The decoder's error may quote a token.
		return fmt.Errorf("the server's answer cannot be decoded as a %T", into)
	}
	reflect.ValueOf(into).Elem().Set(filled.Elem())
	return nil
}

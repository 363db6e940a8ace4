package informer

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
)

// A call is one use of a Writer, on one object.
type call struct {
	client   *Client
	typ      api.Type
	target   api.Target
	verb     verb
	key      types.NamespacedName
	options  writeOptions
	resource *api.Resource
	managers []metav1.ManagedFieldsEntry // from before the write, if it is looking for a rival
}

// run finds the resource and calls send. kind is what the object says it is, if anything.
// Discovery that proves wrong is read again, since a CRD may return with another scope.
func (c *call) run(ctx context.Context, kind schema.GroupVersionKind, send func(*call) (api.Object, error)) (obj api.Object, err error) {
	if c.target == (api.Target{}) {
		if kind.Kind == "" {
			return nil, api.Misusef("this Writer serves every kind, so it needs an object with an apiVersion and a kind; see NewDynamicWriter")
		}
		c.target = api.TargetOfKind(kind)
	}
	conn, key := c.client.conn, c.key
	attempt := func(r *api.Resource) (api.Object, error) {
		c.resource, c.target, c.key = r, r.Target, key
		switch {
		case kind.Kind != "" && kind != r.GroupVersionKind():
			return nil, api.Misusef("the object is a %s %s, not a %s %s", kind.GroupVersion(), kind.Kind, r.GroupVersion, r.Kind)
		case !r.Namespaced:
			c.key.Namespace = ""
		case key.Namespace == "":
			return nil, errNeedsNamespace
		}
		return send(c)
	}

	r, err := conn.Resolve(ctx, c.target)
	if err != nil {
		return nil, err
	}
	obj, err = attempt(r)
	if errors.Is(err, ErrNotServed) || errors.Is(err, errNeedsNamespace) || apierrors.IsMethodNotSupported(err) {
		if now, _ := conn.Rediscover(ctx, c.target); now != nil && now.Namespaced != r.Namespaced {
			return attempt(now)
		}
	}
	return obj, err
}

var errNeedsNamespace = api.Misusef("it needs a namespace")

// explain says which call failed.
func (c *call) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %v %q: %w", c.verb, c.target, klog.KRef(c.key.Namespace, c.key.Name), err)
}

func (c *call) request(method string) api.Request {
	return api.Request{Method: method, Resource: c.resource, Key: c.key, Form: c.typ.Form}
}

// read sends a request that is answered with the object.
func (c *call) read(ctx context.Context, req api.Request) (cache.Result, error) {
	reply, err := c.client.conn.Do(ctx, req)
	if err != nil {
		return cache.Result{}, err
	}
	return c.decode(reply)
}

func (c *call) get(ctx context.Context) (api.Object, error) {
	result, err := c.read(ctx, c.request(http.MethodGet))
	return result.Object, err
}

func (c *call) decode(reply api.Reply) (cache.Result, error) {
	if reply.Kind != c.resource.Kind && reply.Kind != "PartialObjectMetadata" {
		return cache.Result{}, fmt.Errorf("the server's answer is a %.63s, not a %s", reply.Kind, c.resource.Kind)
	}
	obj, _, err := c.typ.Decode(c.resource, reply.Raw)
	if err != nil {
		return cache.Result{}, fmt.Errorf("the server's answer %w", err)
	}
	return cache.Result{Raw: reply.Raw, Object: obj, Form: c.typ.Form}, nil
}

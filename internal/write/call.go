package write

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
)

// A Call is one use of a Writer, on one object.
type Call struct {
	*Client
	Type    api.Type
	Target  api.Target // zero if the object names its own kind
	Verb    Verb
	Key     types.NamespacedName
	Options Options

	// Resource is set by Run.
	Resource *api.Resource
}

// Explain adds the Call's verb and object to an error, and returns nil for nil.
func (c *Call) Explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %v %q: %w", c.Verb, c.Target, klog.KRef(c.Key.Namespace, c.Key.Name), err)
}

// Run checks the options, finds the resource and calls send. kind is the kind that the object
// states, if it states one. If the server contradicts what discovery said of the resource, Run
// reads discovery again, because a CRD may have been installed anew with another scope. It returns no object
// beside an error, whatever send returns.
func (c *Call) Run(ctx context.Context, kind schema.GroupVersionKind, send func(*Call) (api.Object, error)) (obj api.Object, err error) {
	if err := c.Options.check(c.Verb); err != nil {
		return nil, err
	}
	if c.Target == (api.Target{}) {
		if kind.Kind == "" {
			return nil, api.Misusef("this Writer serves every kind, so it needs an object with an apiVersion and a kind; see NewDynamicWriter")
		}
		c.Target = api.TargetOfKind(kind)
	}
	conn, key := c.Conn, c.Key
	attempt := func(r *api.Resource) (api.Object, error) {
		c.Resource, c.Target, c.Key = r, r.Target, key
		switch {
		case kind.Kind != "" && kind != r.GroupVersionKind():
			return nil, api.Misusef("the object is a %s %s, not a %s %s", kind.GroupVersion(), kind.Kind, r.GroupVersion, r.Kind)
		case !r.Namespaced:
			c.Key.Namespace = ""
		case key.Namespace == "":
			return nil, errNeedsNamespace
		}
		return send(c)
	}

	r, err := conn.Resolve(ctx, c.Target)
	if err != nil {
		return nil, err
	}
	obj, err = attempt(r)
	if errors.Is(err, api.ErrNotServed) || errors.Is(err, errNeedsNamespace) || apierrors.IsMethodNotSupported(err) {
		if now, _ := conn.Rediscover(ctx, c.Target); now != nil && now.Namespaced != r.Namespaced {
			obj, err = attempt(now)
		}
	}
	if err != nil {
		return nil, err
	}
	return obj, nil
}

var errNeedsNamespace = api.Misusef("it needs a namespace")

func (c *Call) request(method string) api.Request {
	return api.Request{Method: method, Resource: c.Resource, Key: c.Key, Form: c.Type.Form}
}

// read sends a request that is answered with the object.
func (c *Call) read(ctx context.Context, req api.Request) (cache.Result, error) {
	reply, err := c.Conn.Do(ctx, req)
	if err != nil {
		return cache.Result{}, err
	}
	return c.decode(reply)
}

// Get reads the object from the server. An absent object is the server's NotFound.
func (c *Call) Get(ctx context.Context) (api.Object, error) {
	result, err := c.read(ctx, c.request(http.MethodGet))
	return result.Object, err
}

// known returns what the caches know of the Call's object.
func (c *Call) known() cache.Known { return c.Caches.Known(c.Type, c.Resource, c.Key) }

// isObject reports whether a reply holds the Call's object, or at least its metadata.
func (c *Call) isObject(reply api.Reply) bool {
	return reply.Kind == c.Resource.Kind || reply.Kind == "PartialObjectMetadata"
}

func (c *Call) decode(reply api.Reply) (cache.Result, error) {
	if !c.isObject(reply) {
		return cache.Result{}, fmt.Errorf("the server's answer is a %.63s, not a %s", reply.Kind, c.Resource.Kind)
	}
	obj, _, err := c.Type.Decode(c.Resource, reply.Raw)
	if err != nil {
		return cache.Result{}, fmt.Errorf("the server's answer %w", err)
	}
	return cache.Result{Raw: reply.Raw, Object: obj, Form: c.Type.Form}, nil
}

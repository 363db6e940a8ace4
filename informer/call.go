package informer

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/wire"
)

// A call is one use of a Writer, on one object.
type call[T Object] struct {
	*Writer[T]
	verb verb
	key  types.NamespacedName
	writeOptions
	resource *resource
	base     string // the version on which the write is conditional, if it counts as the run's own
}

// prepare reads the options and finds the resource. kind is what the object says
// it is, if anything.
func (c *call[T]) prepare(ctx context.Context, kind schema.GroupVersionKind, opts []WriteOption) (err error) {
	if c.err != nil {
		return c.err
	}
	if c.writeOptions, err = parseOptions(c.verb, opts); err != nil {
		return err
	}
	t := c.target
	if t == (target{}) {
		if t = targetOfKind(kind); kind.Kind == "" {
			return misusef("this Writer serves every kind, so it needs an object with an apiVersion and a kind; see NewDynamicWriter")
		}
	}
	if c.resource, err = c.client.resolve(ctx, t); err != nil {
		c.resource = &resource{target: t} // for explain
		return err
	}
	switch {
	case kind.Kind != "" && kind != c.resource.gvk():
		return misusef("the object is a %s %s, not a %s %s", kind.GroupVersion(), kind.Kind, c.resource.GroupVersion, c.resource.kind)
	case !c.resource.namespaced:
		c.key.Namespace = ""
	case c.key.Namespace == "":
		return misusef("it needs a namespace")
	}
	return nil
}

// explain says which call failed.
func (c *call[T]) explain(err error) error {
	if err == nil {
		return nil
	}
	t := c.target
	if c.resource != nil {
		t = c.resource.target
	}
	return fmt.Errorf("%s %v %q: %w", c.verb, t, klog.KRef(c.key.Namespace, c.key.Name), err)
}

// request addresses the object or, to create one, its collection.
func (c *call[T]) request(method string) *rest.Request {
	req := address(c.client.rest.Verb(method), c.resource, c.key.Namespace).
		SetHeader("Accept", c.client.accept(formOf[T](), ""))
	if method != http.MethodPost || c.subresource != "" {
		req.Name(c.key.Name)
	}
	return req
}

func (c *call[T]) do(ctx context.Context, req *rest.Request) ([]byte, error) {
	body, err := do(ctx, req)
	if isResourceNotFound(err) || apierrors.IsNotFound(err) && c.lacksSubresource() {
		if err = c.client.notServed(c.resource); c.subresource != "" {
			err = fmt.Errorf("the resource or its subresource %q is %w", c.subresource, ErrNotServed)
		}
	}
	return body, err
}

// lacksSubresource is needed because a CRD answers for a subresource that it does
// not have as it would for a missing object.
func (c *call[T]) lacksSubresource() bool {
	return c.subresource != "" && formOf[T]() != builtInForm && !slices.Contains(c.resource.subresources, c.subresource)
}

func (c *call[T]) get(ctx context.Context) (obj T, raw wire.Object, err error) {
	body, err := c.do(ctx, c.request(http.MethodGet))
	if err != nil {
		return obj, raw, err
	}
	return c.decode(body)
}

func (c *call[T]) decode(body []byte) (obj T, raw wire.Object, err error) {
	if raw, err = wire.Unwrap(body); err == nil {
		obj, err = decode[T](c.resource, raw)
	}
	if err != nil {
		err = fmt.Errorf("the server's answer %w", err)
	}
	return obj, raw, err
}

// sendWhole sends obj as the request's body.
func (c *call[T]) sendWhole(ctx context.Context, method string, obj T) (none T, _ error) {
	if formOf[T]() == metadataForm {
		return none, misusef("metadata is not a whole object: use Modify, Patch or Apply")
	}
	body, contentType, err := encode(c.client, c.resource, obj)
	if err != nil {
		return none, err
	}
	return c.send(ctx, method, contentType, body)
}

// send makes a write that answers with the object, and tells the run and the
// caches of it.
func (c *call[T]) send(ctx context.Context, method, contentType string, body []byte) (none T, _ error) {
	req := c.request(method).SetHeader("Content-Type", contentType).Body(body)
	if c.subresource != "" {
		req.SubResource(c.subresource)
	}
	if c.manager != "" {
		req.Param("fieldManager", c.manager)
	}
	if c.force {
		req.Param("force", "true")
	}
	if c.dryRun {
		req.Param("dryRun", metav1.DryRunAll)
	}

	before := recall[T](c.client, c.resource, c.key)
	answer, err := c.do(ctx, req)
	if err != nil {
		return none, err
	}
	direct := c.subresource == "" || c.subresource == "status" || wire.Kind(answer) == c.resource.kind
	obj, raw, err := c.decode(answer)
	if !direct {
		obj, raw, err = c.get(ctx)
	}
	if err != nil {
		return none, fmt.Errorf("the write succeeded, but: %w", err)
	}
	if c.dryRun {
		return obj, nil
	}

	version := obj.GetResourceVersion()
	if direct && (c.verb == creating && c.subresource == "" || c.base != "" && c.base != version) {
		if record := run.From(ctx); record != nil && !before.skippedBy(obj, c.base) {
			record.Wrote(run.Version{UID: obj.GetUID(), ResourceVersion: version})
		}
		before.checkNew(version)
	}
	if isFinalized(c.resource, obj) {
		showDelete(c.client, c.resource, c.key, obj.GetUID(), version, past[T](nil))
	} else {
		showWrite(ctx, c.client, c.resource, obj, raw)
	}
	return obj, nil
}

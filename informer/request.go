package informer

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// address points req at a resource, within a namespace if it has them.
func address(req *rest.Request, r *resource, namespace string) *rest.Request {
	return req.AbsPath(apiPath(r.GroupVersion)).NamespaceIfScoped(namespace, r.namespaced).Resource(r.plural)
}

// accept returns the Accept header for a form. suffix is "List" for a list.
func (c *Client) accept(f form, suffix string) string {
	if c.jsonOnly || !f.hasProto() {
		return acceptJSON(f, suffix)
	}
	return runtime.ContentTypeProtobuf + f.conversion(suffix) + "," + acceptJSON(f, suffix)
}

func acceptJSON(f form, suffix string) string {
	if f == metadataForm { // a whole object will do if the server cannot convert
		return runtime.ContentTypeJSON + f.conversion(suffix) + "," + runtime.ContentTypeJSON
	}
	return runtime.ContentTypeJSON
}

func (f form) conversion(suffix string) string {
	if f == metadataForm {
		return ";as=PartialObjectMetadata" + suffix + ";g=meta.k8s.io;v=v1"
	}
	return ""
}

// do sends req and returns the response's body.
func do(ctx context.Context, req *rest.Request) ([]byte, error) {
	// From this verbosity on, client-go logs bodies, which may be Secrets.
	if klog.FromContext(ctx).V(8).Enabled() {
		ctx = klog.NewContext(ctx, klog.Logger{})
	}
	result := req.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

// notServed replaces the 404 of a resource that has gone since its discovery.
func (c *Client) notServed(r *resource) error {
	c.catalog.set(r.GroupVersion, nil)
	return r.notServed()
}

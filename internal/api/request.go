package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// A Request reads or writes one object.
type Request struct {
	Method      string
	Resource    *Resource
	Key         types.NamespacedName
	Subresource string
	Params      url.Values

	ContentType string
	Body        []byte

	Form     Form // of the Go type that is to hold the reply
	JSONOnly bool // The reply must be JSON, even if the form has protobuf.
}

// A Reply is the object with which the server answered, which may be a Status.
type Reply struct {
	Raw
	Kind string // as the reply declares it
}

// Do sends a request. A missing resource or subresource is ErrNotServed, and so is
// never taken for a missing object.
func (c *Conn) Do(ctx context.Context, r Request) (Reply, error) {
	req := r.Resource.address(c.requests.Verb(r.Method), r.Key.Namespace).
		SetHeader("Accept", r.Form.accept(c.jsonOnly || r.JSONOnly, ""))
	if r.Method != http.MethodPost || r.Subresource != "" {
		req.Name(r.Key.Name)
	}
	if r.Subresource != "" {
		req.SubResource(r.Subresource)
	}
	for name := range r.Params {
		req.Param(name, r.Params.Get(name))
	}
	if r.Body != nil {
		req.SetHeader("Content-Type", r.ContentType).Body(r.Body)
	}

	body, contentType, err := do(ctx, req)
	if err != nil {
		return Reply{}, r.explain(err)
	}
	raw, kind, err := unwrap(body, isProto(contentType))
	return Reply{Raw: raw, Kind: kind}, err
}

func (r Request) explain(err error) error {
	// A CRD answers for a subresource that it lacks as it would for a missing object.
	lacksSubresource := r.Subresource != "" && r.Form != BuiltIn && !r.Resource.HasSubresource(r.Subresource)
	switch {
	case !isResourceNotFound(err) && (!apierrors.IsNotFound(err) || !lacksSubresource):
		return err
	case r.Subresource != "":
		return fmt.Errorf("the resource or its subresource %q is %w", r.Subresource, ErrNotServed)
	}
	return r.Resource.notServed()
}

// Encode returns obj as a request's body, and its content type.
func (c *Conn) Encode(t Type, r *Resource, obj Object) (body []byte, contentType string, err error) {
	if m, ok := obj.(Message); ok && t.Form == BuiltIn && !c.jsonOnly {
		body, err = Wrap(r.GroupVersionKind(), m)
		return body, runtime.ContentTypeProtobuf, err
	}
	obj = Copy(obj)
	obj.GetObjectKind().SetGroupVersionKind(r.GroupVersionKind())
	body, err = json.Marshal(obj)
	return body, runtime.ContentTypeJSON, err
}

func do(ctx context.Context, req *rest.Request) (body []byte, contentType string, err error) {
	result := req.Do(withoutBodyLogs(ctx)).ContentType(&contentType)
	if err := result.Error(); err != nil {
		return nil, "", err
	}
	body, err = result.Raw()
	return body, contentType, err
}

// withoutBodyLogs silences client-go at the verbosity from which it logs bodies,
// which may be Secrets.
func withoutBodyLogs(ctx context.Context) context.Context {
	if klog.FromContext(ctx).V(8).Enabled() {
		return klog.NewContext(ctx, klog.Logger{})
	}
	return ctx
}

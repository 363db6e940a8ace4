package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
	Kind    string // as the reply declares it
	Created bool   // The code was 201.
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
	if r.Subresource == "eviction" {
		req.MaxRetries(0) // A disruption budget's 429 can last for hours.
	}
	for name := range r.Params {
		req.Param(name, r.Params.Get(name))
	}
	if r.Body != nil {
		req.SetHeader("Content-Type", r.ContentType).Body(r.Body)
	}

	if r.Resource.IsSecrets() {
		req.WarningHandlerWithContext(rest.NoWarnings{}) // A webhook's warning may quote the Secret.
	}
	reply, err := receive(ctx, req)
	if err != nil {
		return Reply{}, r.explain(r.redact(err))
	}
	return reply, nil
}

func receive(ctx context.Context, req *rest.Request) (Reply, error) {
	var contentType string
	var created bool
	result := req.Do(withoutBodyLogs(ctx)).ContentType(&contentType).WasCreated(&created)
	if err := result.Error(); err != nil {
		return Reply{}, err
	}
	body, _ := result.Raw() // Its error is the same.
	reply, err := parseReply(body, contentType)
	reply.Created = created
	return reply, err
}

// parseReply takes a Status of failure for an error under any code, as a gateway may send it.
func parseReply(body []byte, contentType string) (reply Reply, err error) {
	reply.Raw, reply.Kind, err = unwrap(body, isProto(contentType))
	var status metav1.Status
	if err == nil && reply.Kind == "Status" && reply.Decode(&status) == nil && status.Status == metav1.StatusFailure {
		return reply, &apierrors.StatusError{ErrStatus: status}
	}
	return reply, err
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

// SendsProto reports whether objects of a Go type are written as protobuf.
func (c *Conn) SendsProto(t Type) bool { return t.Form == BuiltIn && !c.jsonOnly }

// withoutBodyLogs silences client-go at the verbosity from which it logs bodies,
// which may be Secrets.
func withoutBodyLogs(ctx context.Context) context.Context {
	if klog.FromContext(ctx).V(8).Enabled() {
		return klog.NewContext(ctx, klog.Logger{})
	}
	return ctx
}

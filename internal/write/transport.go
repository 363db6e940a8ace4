package write

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
)

// Track returns a transport that treats other clients' writes as this Client's own.
func (c *Client) Track(next http.RoundTripper) http.RoundTripper {
	return &writeTracker{client: c, next: next}
}

// A writeTracker is the transport that tells a Client of other clients' writes.
type writeTracker struct {
	client *Client
	next   http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the transport beneath, to close its connections.
func (t *writeTracker) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *writeTracker) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	route, isResource := api.ParseRoute(t.client.Server, req.URL)
	if req.Method == http.MethodGet || req.Method == http.MethodHead || !isResource || route.IsStream() {
		return t.next.RoundTrip(req)
	}
	w, err := api.Intercept(route, req)
	if err != nil {
		return nil, err
	}
	if w.IsDryRun() || t.client.IsShadow(ctx) || route.StoresNothing() {
		return t.forward(w)
	}
	resource, err := t.client.Conn.Resolve(ctx, route.Target)
	if err != nil {
		return t.forward(w) // No cache holds what cannot be discovered.
	}

	c := &Call{Client: t.client, Type: unstructuredType, Target: resource.Target, Resource: resource, Key: route.Key}
	c.Options.Subresource = route.Subresource
	if route.Key.Name == "" && req.Method == http.MethodDelete {
		resp, err := t.forward(w)
		if err == nil {
			c.trackCollection(ctx, resp)
		}
		return resp, err
	}

	// The other client gets the response as it came, so the result of send is of no use here.
	var resp *http.Response
	_, _ = c.send(ctx, c.payloadOf(w), func() (api.Reply, error) {
		if resp, err = t.forward(w); err != nil { //nolint:bodyclose // The other client closes it.
			return api.Reply{}, err
		}
		return c.replyOf(resp)
	})
	return resp, err
}

// forward sends the request, and takes objects' contents out of a refusal.
func (t *writeTracker) forward(w *api.Intercepted) (*http.Response, error) {
	if err := api.CheckDeadline(w.Request); err != nil {
		return nil, err
	}
	resp, err := w.Send(t.next)
	if err == nil {
		w.RedactResponse(resp)
	}
	return resp, err
}

var unstructuredType = api.Type{Go: reflect.TypeFor[*unstructured.Unstructured](), Form: api.Dynamic}

// typeFor returns the Go type that holds all of a body, if there is one.
func (c *Call) typeFor(raw api.Raw, kind string) (_ api.Type, ok bool) {
	switch {
	case kind == "PartialObjectMetadata":
		return api.MetadataType, true
	case !raw.Proto:
		return unstructuredType, true
	case !c.Resource.IsBuiltIn():
		return unstructuredType, false
	}
	return api.Type{Go: reflect.PointerTo(scheme.Scheme.AllKnownTypes()[c.Resource.GroupVersionKind()]), Form: api.BuiltIn}, true
}

// payloadOf describes another client's write, and gives the Call the name in a create's body. A write
// that cannot be read names no version and no field.
func (c *Call) payloadOf(w *api.Intercepted) payload {
	p := payload{method: w.Request.Method}
	switch {
	case p.method == http.MethodDelete && w.Subresource == "" || w.Subresource == "eviction":
		options, _ := w.DeleteOptions() // They are empty if they cannot be read.
		conditions := cmp.Or(options.Preconditions, new(metav1.Preconditions))
		p.base, p.removed = ptr.Deref(conditions.ResourceVersion, ""), &run.Version{UID: ptr.Deref(conditions.UID, "")}
	case p.method == http.MethodPost && c.Key.Name == "":
		raw, rawErr := w.Object()
		if metadata, err := raw.Metadata(); rawErr == nil && err == nil {
			c.Key.Name = metadata.Name
		}
	case p.method == http.MethodPatch:
		parsed, parseErr := parsePatch(types.PatchType(w.ContentType()), w.Body)
		if known, err := parsed.payload(); parseErr == nil && err == nil {
			return known
		}
	case p.method == http.MethodPut:
		raw, rawErr := w.Object()
		if metadata, err := raw.Metadata(); rawErr == nil && err == nil {
			p.base = metadata.ResourceVersion
		}
		p.named = func(mergepatch.Document) mergepatch.Document {
			typ, _ := c.typeFor(raw, "")
			obj, _, err := typ.Decode(c.Resource, raw)
			if err != nil {
				return nil
			}
			return ContentOf(obj)
		}
	}
	return p
}

// replyOf reads the response to another client's write, and gives the Call a Go type that can hold the
// object in it. A success that cannot be read becomes a reply of no kind.
func (c *Call) replyOf(resp *http.Response) (api.Reply, error) {
	reply, err := api.Peek(resp)
	if errors.Is(err, api.ErrUnreadable) {
		return api.Reply{}, nil
	}
	if err != nil || !c.isObject(reply) {
		return reply, err
	}
	if typ, fits := c.typeFor(reply.Raw, reply.Kind); fits {
		c.Type = typ
		return reply, nil
	}
	if metadata, err := reply.Metadata(); err == nil && c.Key.Name == "" {
		c.Key.Name = metadata.Name // The server has chosen it.
	}
	reply.Kind = ""
	return reply, nil
}

// trackCollection treats each object of a deleted collection as one delete. The reply lists the objects as
// they were before the delete, and so does not tell which of them still exist. Call.send therefore reads
// each object that a cache may hold.
func (c *Call) trackCollection(ctx context.Context, resp *http.Response) {
	var deleted metav1.PartialObjectMetadataList
	if reply, err := api.Peek(resp); err != nil || reply.Decode(&deleted) != nil {
		return
	}
	for i := range deleted.Items {
		obj, item := &deleted.Items[i], *c
		item.Key = api.KeyOf(obj)
		p := payload{method: http.MethodDelete, removed: &run.Version{UID: obj.UID, ResourceVersion: obj.ResourceVersion}}
		_, _ = item.send(ctx, p, func() (api.Reply, error) { return api.Reply{}, nil })
	}
}

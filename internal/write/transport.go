package write

import (
	"context"
	"errors"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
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
	if w.IsDryRun() || t.client.Caches.IgnoreWrites || route.StoresNothing() || route.Key.Name == "" && req.Method != http.MethodPost {
		return t.send(w)
	}
	resource, err := t.client.Conn.Resolve(ctx, route.Target)
	if err != nil {
		return t.send(w) // No cache holds what cannot be discovered.
	}

	c := &Call{Client: t.client, Type: unstructuredType, Resource: resource, Key: route.Key}
	c.Options.Subresource = route.Subresource
	p := c.payloadOf(w)
	c.seekRival(ctx)
	write := t.client.Caches.BeginWrite(resource, c.Key)
	resp, err := t.send(w)
	if err == nil {
		c.showResponse(ctx, write, w, p, resp)
	}
	return resp, err
}

func (t *writeTracker) send(w *api.Intercepted) (*http.Response, error) {
	if check := run.DeadlineCheck(w.Request.Context()); check != nil {
		if err := check(); err != nil {
			return nil, err
		}
	}
	resp, err := w.Send(t.next)
	if err == nil {
		w.RedactResponse(resp)
	}
	return resp, err
}

var (
	unstructuredType = api.Type{Go: reflect.TypeFor[*unstructured.Unstructured](), Form: api.Dynamic}
	metadataType     = api.Type{Go: reflect.TypeFor[*metav1.PartialObjectMetadata](), Form: api.Metadata}
)

// typeFor returns the Go type that holds all of a body, if there is one.
func (c *Call) typeFor(raw api.Raw, kind string) (_ api.Type, ok bool) {
	switch {
	case kind == "PartialObjectMetadata":
		return metadataType, true
	case !raw.Proto:
		return unstructuredType, true
	case !c.Resource.IsBuiltIn():
		return unstructuredType, false
	}
	return api.Type{Go: reflect.PointerTo(scheme.Scheme.AllKnownTypes()[c.Resource.GroupVersionKind()]), Form: api.BuiltIn}, true
}

// payloadOf describes another client's write. One that cannot be read names no version and no field.
func (c *Call) payloadOf(w *api.Intercepted) payload {
	p := payload{method: w.Request.Method, named: func(mergepatch.Document) mergepatch.Document { return nil }}
	switch p.method {
	case http.MethodPatch:
		parsed, parseErr := parsePatch(types.PatchType(w.ContentType()), w.Body)
		if known, err := parsed.payload(); parseErr == nil && err == nil {
			return known
		}
	case http.MethodPut:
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

// showResponse tells the run and the caches what another client's write has done.
func (c *Call) showResponse(ctx context.Context, write *cache.Write, w *api.Intercepted, p payload, resp *http.Response) {
	reply, err := api.Peek(resp)
	typ, fits := c.typeFor(reply.Raw, reply.Kind)
	isObject := reply.Kind == c.Resource.Kind || typ.Form == api.Metadata
	isDelete := p.method == http.MethodDelete && w.Subresource == ""
	switch {
	case isDelete && apierrors.IsNotFound(err):
		write.Deleted("", "")
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		write.Conflicted(p.base)
	case err != nil && !errors.Is(err, api.ErrUnreadable):
	case err == nil && isDelete && (reply.Kind == "Status" || fits):
		c.Type = typ
		uid, gone := c.showDeletion(write, reply)
		if gone {
			write.Deleted(uid, "")
		}
		c.noteDelete(ctx, uid)
	case err == nil && isObject && fits:
		c.Type = typ
		if result, err := c.decode(reply); err == nil {
			c.showResult(ctx, write, p, result, reply.Created)
		}
	default:
		if metadata, err := reply.Metadata(); err == nil && isObject {
			c.Key.Name = metadata.Name // The server may have chosen it.
		}
		c.showLive(ctx, write)
	}
}

// showLive reads the object after a write whose reply did not show it, if any cache may hold it.
func (c *Call) showLive(ctx context.Context, write *cache.Write) {
	if c.Key.Name == "" || !write.IsCached() {
		return
	}
	result, err := c.read(ctx, c.request(http.MethodGet))
	switch {
	case err == nil:
		write.Wrote(result)
	case apierrors.IsNotFound(err):
		write.Deleted("", "")
	}
}

// Package shadow turns a shadow's writes into server-side dry runs, and works out what they would
// have changed.
package shadow

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/run"
)

// A Transport lies beneath every request of a client. If the Transport or the request's context has a
// Shadow, the Transport lets nothing through that could change a cluster. Each of those Shadows is told of a
// write before the response is returned.
//
// Where a client is built on another's config, the outermost Transport makes the write a dry run, so
// the inner ones have nothing to report.
type Transport struct {
	Next   http.RoundTripper
	Server *url.URL
	Shadow *run.Shadow
}

// Wrap puts a Transport in cfg. If s is nil, the Transport has the Shadow of any that it wraps.
func Wrap(cfg *rest.Config, server *url.URL, s *run.Shadow) {
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &Transport{Next: next, Server: server, Shadow: cmp.Or(s, Within(next))}
	})
}

// Within returns the Shadow of a Transport that rt is or wraps, or nil.
func Within(rt http.RoundTripper) *run.Shadow {
	if t, ok := rt.(*Transport); ok && t.Shadow != nil {
		return t.Shadow
	}
	if wrapper, ok := rt.(utilnet.RoundTripperWrapper); ok {
		return Within(wrapper.WrappedRoundTripper())
	}
	return nil
}

// dryRunnable are the subresources that are known to heed a dry run. Any other may be an
// aggregated server's action, which ignores the parameter. A token request ignores it too, and is
// answered with a token that works.
var dryRunnable = []string{"", "approval", "binding", "ephemeralcontainers", "eviction", "finalize", "resize", "scale", "status"}

var errNoDryRun = errors.New("it cannot be a dry run")

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ofContext := run.ShadowOf(req.Context())
	if t.Shadow == nil && ofContext == nil {
		return t.Next.RoundTrip(req)
	}
	route, isResource := api.ParseRoute(t.Server, req.URL)
	isRead := req.Method == http.MethodGet || req.Method == http.MethodHead
	if isRead && !route.IsStream() && !opensStream(req.Header) { // An exec over WebSocket is a GET.
		return t.Next.RoundTrip(req)
	}
	w, err := api.Intercept(route, req)
	if err != nil {
		return nil, err
	}
	wasDryRun := w.IsDryRun()
	err = errNoDryRun
	if !isRead && isResource && slices.Contains(dryRunnable, route.Subresource) {
		err = w.SetDryRun()
	}
	if err != nil {
		return nil, fmt.Errorf("a shadow run refuses this request: %w", err)
	}

	resp, err := w.Send(t.Next)
	if err == nil && resp.StatusCode < http.StatusMultipleChoices && !wasDryRun {
		for _, change := range t.changes(w, resp) {
			if t.Shadow != nil {
				t.Shadow.SkipWrite(change)
			}
			if ofContext != nil && ofContext != t.Shadow {
				ofContext.SkipWrite(change)
			}
		}
	}
	return resp, err
}

// opensStream reports whether a request opens a stream. The Upgrade header is not enough, because client-go
// adds it to a WebSocket request only after this transport has run. So opensStream also looks for the
// WebSocket protocol header, whose name client-go does not spell in the canonical way.
func opensStream(header http.Header) bool {
	for name := range header {
		if strings.EqualFold(name, "Upgrade") || strings.EqualFold(name, "Sec-WebSocket-Protocol") {
			return true
		}
	}
	return false
}

// WrappedRoundTripper lets client-go reach the transport beneath, to close its connections.
func (t *Transport) WrappedRoundTripper() http.RoundTripper { return t.Next }

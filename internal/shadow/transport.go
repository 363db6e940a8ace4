// Package shadow turns every write into a server-side dry run, and works out what it would
// have changed.
package shadow

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/reconq/reconq/internal/api"
)

// A Transport lets nothing through that could change a cluster.
type Transport struct {
	Next   http.RoundTripper
	Server *url.URL
	Report func(Change) // is called before the write's response is returned
}

// dryRunnable are the subresources that are known to heed a dry run. Any other may be an
// aggregated server's action, which ignores the parameter.
var dryRunnable = []string{"", "approval", "binding", "ephemeralcontainers", "eviction", "finalize", "resize", "scale", "status", "token"}

var errNoDryRun = errors.New("it cannot be a dry run")

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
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
			t.Report(change)
		}
	}
	return resp, err
}

// opensStream cannot go by Upgrade alone, which client-go adds to a WebSocket's request only
// beneath this transport. Nor is client-go's spelling of the other header the canonical one.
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

// Package api talks to the Kubernetes API server: it finds resources by discovery,
// sends requests, and splits responses into single objects without decoding them.
//
// client-go's decoders take a list whole, so they hold all of it in memory and fail
// all of it for one bad item. Only its REST client is used here.
package api

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/meter"
)

// A Conn is a connection to one cluster. It is safe for concurrent use.
type Conn struct {
	// Totals counts every request that the Conn has sent.
	Totals *meter.Requests
	// Manager is what a server calls a writer that names no field manager.
	Manager string

	requests *rest.RESTClient
	streams  *rest.RESTClient // for lists and watches, to which the config's Timeout does not apply
	jsonOnly bool
	catalog  catalog
}

// Connect returns a Conn for cfg, which it does not change. It sends no request.
func Connect(cfg *rest.Config) (*Conn, error) {
	c := &Conn{jsonOnly: cfg.ContentType == runtime.ContentTypeJSON, catalog: catalog{versions: map[schema.GroupVersion]*groupVersion{}}}
	cfg = rest.CopyConfig(cfg)
	cfg.ContentConfig = rest.ContentConfig{
		ContentType:          runtime.ContentTypeJSON,
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(), // It decodes only errors.
	}
	if cfg.QPS == 0 {
		cfg.QPS = -1
	}
	if cfg.UserAgent == "" {
		cfg.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	c.Manager, _, _ = strings.Cut(cfg.UserAgent, "/")
	next, err := rest.TransportFor(cfg)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, err
	}
	c.Totals = meter.NewRequests(server.Host)
	requests := &http.Client{Transport: &transport{next: next, patience: max(patience, cfg.Timeout), limit: maxObjectSize, totals: c.Totals}, Timeout: cfg.Timeout}
	c.requests, err = rest.UnversionedRESTClientForConfigAndClient(cfg, requests)
	if err != nil {
		return nil, err
	}
	cfg.RateLimiter = c.requests.GetRateLimiter()
	streams := &http.Client{Transport: &transport{next: next, patience: patience, totals: c.Totals}}
	c.streams, err = rest.UnversionedRESTClientForConfigAndClient(cfg, streams)
	return c, err
}

package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/informer"
)

// NewClient is client.New for the cache in o.Cache.Reader, which must be from [NewCache] or
// [NewManager]. When a write returns, that cache shows it in the Go type that was written, so
// EnableReadYourWritesConsistency adds nothing.
func NewClient(cfg *rest.Config, o client.Options) (client.Client, error) {
	if cfg == nil {
		return client.New(nil, o) // It has its own words for that mistake.
	}
	var c *informerCache
	if o.Cache != nil {
		c, _ = o.Cache.Reader.(*informerCache)
	}
	if c == nil {
		return nil, errors.New("bridge: client.Options.Cache.Reader is not a cache from NewCache or NewManager: make the cache with one of those, or use client.New")
	}
	return client.New(writeThrough(c.client, cfg, o))
}

// writeThrough returns copies of cfg and o whose writes count as c's own. c is from connect.
func writeThrough(c *informer.Client, cfg *rest.Config, o client.Options) (*rest.Config, client.Options) {
	track := c.Config().WrapTransport
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(track)
	if o.HTTPClient != nil {
		o.HTTPClient = new(*o.HTTPClient)
		o.HTTPClient.Transport = track(transportOf(o.HTTPClient))
	}
	if o.Cache != nil {
		if _, ours := o.Cache.Reader.(*informerCache); ours || o.Cache.Reader == nil {
			// controller-runtime's own way to read its writes would make reads wait for the watch.
			o.Cache = withoutWriteBarrier(*o.Cache)
		}
	}
	return cfg, o
}

// connect returns the Client for a cache. cfg's credentials and wrappers are all inside the Client's
// transport, so the WrapTransport of the Client's Config adds only reconq's own wrappers.
func connect(cfg *rest.Config, o cache.Options, opts []informer.ClientOption) (*informer.Client, error) {
	if cfg == nil {
		return nil, errors.New("bridge: must specify Config")
	}
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err == nil && o.HTTPClient == nil {
		o.HTTPClient, err = rest.HTTPClientFor(cfg)
	}
	if err != nil {
		return nil, fmt.Errorf("bridge: could not create HTTP client from config: %w", err)
	}
	cfg = rest.AnonymousClientConfig(cfg)
	cfg.Host, cfg.Transport, cfg.TLSClientConfig = server.String(), transportOf(o.HTTPClient), rest.TLSClientConfig{}
	cfg.RateLimiter = limiterOf(cfg)
	return informer.NewClient(cfg, slices.Concat(
		[]informer.ClientOption{informer.WithStartTimeout(0)},
		opts,
		[]informer.ClientOption{informer.WithScheme(cmp.Or(o.Scheme, scheme.Scheme))}, // The last scheme is asked first.
	)...)
}

func transportOf(c *http.Client) http.RoundTripper {
	if c.Transport == nil {
		return http.DefaultTransport
	}
	return c.Transport
}

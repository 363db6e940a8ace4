package informer

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/probe"
	"github.com/reconq/reconq/internal/write"
)

// A Client is a connection to one cluster, and the informers made on it. It is
// safe for concurrent use.
type Client struct {
	requestTap
	config     *rest.Config // as given, and with a shadow.Transport
	conn       *api.Conn
	caches     *cache.Registry
	writes     *write.Client
	namespaces *cache.NamespaceSet // from WithNamespaces, or nil
	children   sync.Map            // has a childrenID for each NewChildren
	synced     atomic.Bool
}

// requestTap lets package monitor read the totals of a Client's requests.
type requestTap = meter.Tap[meter.RequestTotals]

// A ClientOption configures a Client.
type ClientOption func(*clientOptions)

type clientOptions struct {
	schemes      []*runtime.Scheme // the latest first
	startTimeout time.Duration
	namespaces   []string
	shadow       bool
	report       func(Change)
}

// WithScheme adds the Go types of custom resources to the built-in ones. It may
// be given more than once.
func WithScheme(s *runtime.Scheme) ClientOption {
	return func(o *clientOptions) { o.schemes = slices.Insert(o.schemes, 0, s) }
}

// WithStartTimeout sets how long a required informer may fail, without ever having
// synced, before Run returns its cause. The default is 30 seconds, and zero keeps
// trying. A slow list does not count, nor do the first 5 minutes of a server's 429s.
func WithStartTimeout(d time.Duration) ClientOption {
	return func(o *clientOptions) { o.startTimeout = d }
}

// WithNamespaces confines to the named namespaces each informer of a namespaced resource
// whose Filter has neither Namespace nor Namespaces. It then has a watch in each, and
// needs rights in those only. Writes are not confined. The default, as with no names, is
// the whole cluster.
func WithNamespaces(names ...string) ClientOption {
	return func(o *clientOptions) { o.namespaces = names }
}

func (o *clientOptions) validate() error {
	if slices.Contains(o.schemes, nil) {
		return errors.New("WithScheme was given nil")
	}
	if o.shadow && o.report == nil {
		return errors.New("WithShadow was given nil")
	}
	if o.startTimeout < 0 {
		return fmt.Errorf("WithStartTimeout(%v): the timeout is negative", o.startTimeout)
	}
	for _, name := range o.namespaces {
		if err := cache.ValidateNamespace(name); err != nil {
			return fmt.Errorf("WithNamespaces: %w", err)
		}
	}
	return nil
}

// NewClient returns a Client for cfg, which it does not change. It sends no
// request.
//
// Unlike client-go, it does not throttle unless cfg sets QPS or a RateLimiter.
// Built-in types travel as protobuf unless cfg.ContentType asks for JSON.
// cfg.Timeout does not apply to lists and watches.
func NewClient(cfg *rest.Config, opts ...ClientOption) (*Client, error) {
	if cfg == nil {
		return nil, errors.New("informer: NewClient needs a config")
	}
	o := clientOptions{schemes: []*runtime.Scheme{scheme.Scheme}, startTimeout: 30 * time.Second}
	applyOptions(&o, opts, "ClientOption")
	if err := o.validate(); err != nil {
		return nil, fmt.Errorf("informer: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, fmt.Errorf("informer: %w", err)
	}
	cfg = rest.CopyConfig(cfg)
	conn, shadow, err := o.connect(cfg, server)
	if err != nil {
		return nil, fmt.Errorf("informer: %w", err)
	}

	c := &Client{config: cfg, conn: conn}
	c.caches = &cache.Registry{Conn: conn, StartTimeout: o.startTimeout}
	c.requestTap = meter.NewTap(conn.Totals.Read)
	c.writes = &write.Client{Server: server, Conn: conn, Caches: c.caches, Schemes: o.schemes, Shadow: shadow}
	c.caches.Group.Probe = probe.From(cfg.Transport)
	if len(o.namespaces) > 0 {
		c.namespaces = new(cache.NamespaceSet)
		c.namespaces.Set(o.namespaces...)
	}
	return c, nil
}

// Config returns a new copy of the Client's configuration, for a clientset or any other client.
// A write made through it counts as a Writer's: the caches that its reply can fill show it when it
// returns, it is the key's own if it has a reconcile's context, and a leader that is past its
// deadline does not send it. A refusal does not quote a Secret. It gets none of a
// Writer's other checks.
//
// If a write to a cached resource is not answered with the object, as a write to scale or a delete of
// a collection is not, each object is read. Without the right to get it, the caches have the watch's
// usual lag.
//
// All this is the work of the config's WrapTransport. Add to that with Wrap, and do not replace it.
//
// Reads and watches pass untouched, and so do streams unless the Client is a shadow.
func (c *Client) Config() *rest.Config {
	cfg := rest.CopyConfig(c.config)
	cfg.Wrap(c.writes.Track)
	return cfg
}

// Scheme returns a new scheme with the Go types that the Client knows, such as an Event
// recorder needs. It has no conversion or defaulting functions.
func (c *Client) Scheme() *runtime.Scheme {
	all := runtime.NewScheme()
	for _, s := range c.writes.Schemes {
		for kind, goType := range s.AllKnownTypes() {
			if !all.Recognizes(kind) {
				all.AddKnownTypeWithName(kind, reflect.New(goType).Interface().(runtime.Object))
			}
		}
	}
	return all
}

// ResourceFor asks the server for the resource and scope of a kind. Every call is
// a request, unless it can share one with a concurrent call. The error wraps
// ErrNotServed if the server has no such kind in that version.
func (c *Client) ResourceFor(ctx context.Context, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	r, err := c.conn.Rediscover(ctx, api.TargetOfKind(kind))
	if err != nil {
		return nil, fmt.Errorf("kind %s: %w", kind.GroupKind(), err)
	}
	mapping := &meta.RESTMapping{Resource: r.WithResource(r.Plural), GroupVersionKind: kind, Scope: meta.RESTScopeRoot}
	if r.Namespaced {
		mapping.Scope = meta.RESTScopeNamespace
	}
	return mapping, nil
}

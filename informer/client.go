package informer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/atomic"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/probe"
)

// A Client is a connection to one cluster, and the informers made on it. It is
// safe for concurrent use.
type Client struct {
	clientOptions
	rest     *rest.RESTClient
	streams  *rest.RESTClient // the same, without the config's Timeout
	jsonOnly bool
	probe    *probe.Probe
	catalog  catalog

	progress chan struct{} // tells Run to look at its informers again
	synced   atomic.Bool
	tasks    sync.WaitGroup

	mu        sync.Mutex
	ctx       context.Context // of the informers; nil before Run
	waiting   []func(context.Context)
	informers []member
	sources   []sourceUse
	trimmed   map[shape]bool // never cleared: trimmed objects outlive their informer
}

// A member is an Informer of any type.
type member interface {
	status() Status
	await() (done bool, received int64, err error)
}

// A ClientOption configures a Client.
type ClientOption func(*clientOptions)

type clientOptions struct {
	schemes []*runtime.Scheme // the latest first
}

// WithScheme adds the Go types of custom resources to the built-in ones. It may
// be given more than once.
func WithScheme(s *runtime.Scheme) ClientOption {
	return func(o *clientOptions) { o.schemes = slices.Insert(o.schemes, 0, s) }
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
	c := &Client{
		jsonOnly: cfg.ContentType == runtime.ContentTypeJSON,
		probe:    probe.From(cfg.Transport),
		progress: make(chan struct{}, 1),
		trimmed:  map[shape]bool{},
	}
	c.schemes = []*runtime.Scheme{scheme.Scheme}
	for _, opt := range opts {
		opt(&c.clientOptions)
	}
	if slices.Contains(c.schemes, nil) {
		return nil, errors.New("informer: WithScheme was given nil")
	}
	if err := c.connect(rest.CopyConfig(cfg)); err != nil {
		return nil, fmt.Errorf("informer: %w", err)
	}
	return c, nil
}

func (c *Client) connect(cfg *rest.Config) error {
	cfg.ContentConfig = rest.ContentConfig{
		ContentType:          runtime.ContentTypeJSON,
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(), // decodes only errors
	}
	if cfg.QPS == 0 {
		cfg.QPS = -1
	}
	if cfg.UserAgent == "" {
		cfg.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	httpClient, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return err
	}
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(cfg, httpClient); err != nil {
		return err
	}
	patient := *httpClient
	patient.Timeout = 0
	cfg.RateLimiter = c.rest.GetRateLimiter()
	c.streams, err = rest.UnversionedRESTClientForConfigAndClient(cfg, &patient)
	return err
}

// members returns the open informers.
func (c *Client) members() []member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.informers)
}

func (c *Client) addMember(m member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.informers = append(c.informers, m)
}

func (c *Client) removeMember(m member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.informers = without(c.informers, m)
	c.poke()
}

// without returns a new slice, so that one being read is not disturbed.
func without[E comparable](s []E, e E) []E {
	return slices.DeleteFunc(slices.Clone(s), func(other E) bool { return other == e })
}

package informertest

import (
	"context"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	k8stesting "k8s.io/client-go/testing"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/apiserver"
)

// A Cluster is an API server that lasts as long as its test. Client, Fail, Settle and
// SettleFailing may end the test, so call them on its goroutine. The other methods may
// be called on any.
type Cluster struct {
	t       testing.TB
	server  *apiserver.Server
	schemes []*runtime.Scheme
	shared  sharedObjects
	writes  writeLog
	panics  panicLog

	mu     sync.Mutex
	runs   []*run
	starts []context.Context // Each ends when its program has begun.
}

// NewCluster returns a cluster that stores objects as a real server does: with
// resource versions, UIDs, generations, conflicts, status subresources,
// finalizers, selectors, paging, patches, server-side apply, CRDs and garbage
// collection. It serves the stable version of every built-in resource.
//
// It refuses what a real server refuses: a custom object that does not fit its CRD's
// schema, invalid metadata, a change to an immutable field, and a request beyond the
// rights of [Cluster.ConfigAs]. It neither defaults nor checks most fields of built-in
// kinds. [WithMutation] and [WithValidation] play webhooks, and package cel adds a CRD's CEL
// rules. It has no controllers or kubelets: a Deployment makes no Pods, and a namespace need
// not exist to be used. A request that it does not support gets a 501.
//
// Under synctest, call it inside the bubble.
func NewCluster(t testing.TB, opts ...Option) *Cluster {
	t.Helper()
	return newCluster(t, apiserver.Options{}, opts)
}

// FromFake returns a cluster whose requests become actions on a fake clientset,
// so that its reactors answer them and its Actions record them. Changes made
// through the clientset reach informers, and lists and watches honour selectors.
//
// The fake's objects have no resource versions or UIDs, so there are no conflicts
// or preconditions, a cache shows a write only when its event arrives, and a
// reconciler's own writes look like anyone's. The fake also ignores finalizers and
// owners, does not keep status apart from spec, and has no admission. Use [NewCluster] to
// test those.
//
// Kinds that the clientset has no Go type for, such as CRDs and their objects, are held
// beside it as [NewCluster] holds them. Its reactors and Actions do not see those.
//
// The clientset is not safe for adding reactors while requests are made: add them
// before [Cluster.Run] or after [Cluster.Settle].
//
// No delete is lost between a list and a watch, generateName and DeleteCollection work, and a burst of
// writes overflows no channel unless it goes straight to the fake's Tracker. With no UIDs, a re-created
// object can look like an update. Nothing is validated, and [Cluster.ConfigAs] checks verbs but not
// what a write creates or grants. A dry run is refused, and a list comes whole. The versions of the
// kinds that are held beside the fake cannot be compared either.
func FromFake(t testing.TB, clientset k8stesting.FakeClient, opts ...Option) *Cluster {
	t.Helper()
	if clientset == nil {
		t.Fatal("informertest: FromFake needs a clientset")
	}
	return newCluster(t, apiserver.Options{Fake: clientset}, opts)
}

func newCluster(t testing.TB, options apiserver.Options, opts []Option) *Cluster {
	t.Helper()
	cfg := config{Options: options}
	for i, opt := range opts {
		if opt == nil {
			t.Fatalf("informertest: option %d is nil", i+1)
		}
		opt(&cfg)
	}
	if cfg.nilOption != "" {
		t.Fatalf("informertest: %s was given nil", cfg.nilOption)
	}
	switch {
	case cfg.evaluatesRules:
		cfg.OnRules = nil
	case cfg.OnRules == nil:
		cfg.OnRules = warnOfRules(t)
	}
	c := &Cluster{t: t, schemes: cfg.schemes}
	cfg.Scheme, cfg.OnWrite = union(cfg.schemes), c.writes.add

	var err error
	if c.server, err = apiserver.New(cfg.Options); err != nil {
		t.Fatalf("informertest: %v", err)
	}
	probe := c.server.Probe()
	probe.OnShare, probe.OnPanic, probe.OnRun = c.shared.add, c.panics.add, c.onRun
	t.Cleanup(func() {
		t.Helper()
		c.server.Close()
		c.shared.check(t)
		c.panics.check(t)
	})
	return c
}

// Config returns a new configuration for any client-go or controller-runtime
// client. It is not throttled, and cannot be combined with TLS options. To watch
// or delay requests use its Wrap method: replacing its Transport hides informers
// from [Cluster.Settle].
func (c *Cluster) Config() *rest.Config { return c.server.Config() }

// ConfigAs is [Cluster.Config] for a service account. It has only the rights that the
// cluster's RBAC objects give it at the time of each request, and discovery. Any other
// request gets a real server's 403. Of a real cluster's default roles, only
// cluster-admin can be bound without being given.
//
// Subresources, resourceNames, groups, aggregated ClusterRoles, escalate, bind, approve, sign and
// impersonate all count. A token from the token subresource works as a config's BearerToken.
// [Cluster.Config] and [Cluster.Client] are an administrator's.
func (c *Cluster) ConfigAs(namespace, serviceAccount string) *rest.Config {
	return c.server.ConfigAs(namespace, serviceAccount)
}

// Client returns a new client, which knows the types of [WithScheme].
func (c *Cluster) Client(opts ...informer.ClientOption) *informer.Client {
	c.t.Helper()
	var schemes []informer.ClientOption
	for _, s := range c.schemes {
		schemes = append(schemes, informer.WithScheme(s))
	}
	client, err := informer.NewClient(c.Config(), append(schemes, opts...)...)
	if err != nil {
		c.t.Fatalf("informertest: %v", err)
	}
	return client
}

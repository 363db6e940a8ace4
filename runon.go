package reconq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/queue/monitor"
)

// RunOn calls setup with an App for another cluster, and runs what it added as part of this program,
// until ctx ends or a runner fails. It returns as [Run] does. It is meant to be the function of a
// queue.Task, which restarts it when the cluster's config changes, and backs off when it fails.
//
// The new App's Client has this program's name and options, -namespaces included, and its Events go to
// that cluster. RunOn takes no Lease and never affects /readyz, so the App's Lease, Ready and
// AllowPage are ignored. Its queues, its informers and its Metrics are on this program's page and in its
// metrics, with the label cluster, and its log lines have that key.
//
// RunOn leaves nothing behind. When it returns the series are gone, and the connections of the App's
// Client, and of clients built on that Client's Config, are closed. cfg is not changed.
//
// It fails if the name is empty or is that of another call in progress, and if this program's setup
// has not returned.
func (a *App) RunOn(ctx context.Context, cluster string, cfg *rest.Config, setup func(*App) error) error {
	p := a.program
	if err := checkArguments(cfg, p.name, setup); err != nil {
		return fmt.Errorf("reconq: RunOn: %w", err)
	}
	shownOn := p.monitor.Load()
	if shownOn == nil {
		return errors.New("reconq: RunOn was called before setup had returned: call it from a runner or a queue.Task")
	}
	cfg, disconnect := withOwnConnections(cfg)
	defer disconnect()

	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("cluster", cluster))
	return p.withApp(ctx, cfg, setup, func(ctx context.Context, app *App) error {
		remove, err := shownOn.AddCluster(cluster, monitor.Cluster{Client: app.Client, Queues: app.queues(), Collectors: []prometheus.Collector{app.registry}})
		if err != nil {
			return err
		}
		defer remove()
		return app.run(ctx, app.added)
	})
}

// withOwnConnections returns a copy of cfg whose connections disconnect closes. client-go would keep
// them open, and would keep a transport for each set of credentials for the life of the process.
func withOwnConnections(cfg *rest.Config) (_ *rest.Config, disconnect func()) {
	cfg = rest.CopyConfig(cfg)
	if cfg.Proxy == nil {
		cfg.Proxy = http.ProxyFromEnvironment // This is the default, but client-go caches no transport that names a proxy.
	}
	if cfg.Dial == nil {
		cfg.Dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(cfg.Dial)
	connected, end := context.WithCancel(context.Background())
	cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		// net/http lets a dial outlive the request that began it.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(connected, cancel)()
		conn, err := dialer.DialContext(ctx, network, address)
		if connected.Err() != nil {
			dialer.CloseAll()
		}
		return conn, err
	}
	return cfg, func() {
		end()
		dialer.CloseAll()
	}
}

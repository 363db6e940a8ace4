package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue/lease"
	"github.com/reconq/reconq/queue/monitor"
)

// A controller is an example that is ready to run, once.
type controller struct {
	client  *informer.Client
	runners []informer.Runner

	// Both are nil without -listen.
	listener net.Listener
	monitor  http.Handler
}

// assemble does all that can go wrong before the server is asked anything.
func assemble(e Example, f flags, cfg *rest.Config, namespace string) (*controller, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.UserAgent = e.Name // the server also takes it as the field manager
	var opts []informer.ClientOption
	if e.Scheme != nil {
		opts = append(opts, informer.WithScheme(e.Scheme))
	}
	client, err := informer.NewClient(cfg, opts...)
	if err != nil {
		return nil, err
	}
	runners, err := e.Setup(client)
	if err != nil {
		return nil, err
	}
	c := &controller{client: client, runners: runners}

	watched := monitor.Config{Client: client}
	for _, runner := range runners {
		if q, ok := runner.(monitor.Queue); ok {
			watched.Queues = append(watched.Queues, q)
		}
	}
	if f.leaderElect {
		election := lease.Config{Namespace: cmp.Or(f.leaseNamespace, namespace), Name: e.Name}
		if e.Node != nil {
			election.Name += "." + *e.Node
		}
		leader, err := lease.NewLeader(cfg, election, runners...)
		if err != nil {
			return nil, fmt.Errorf("-leader-elect: %w", err)
		}
		c.runners, watched.Leader = []informer.Runner{leader}, leader
	}
	if f.listen != "" {
		if c.listener, err = net.Listen("tcp", f.listen); err != nil {
			return nil, fmt.Errorf("-listen: %w", err)
		}
		c.monitor = monitor.New(watched)
	}
	return c, nil
}

// run serves the monitor beside the client, not as one of its runners, so that
// probes are answered during a slow first list and a graceful stop.
func (c *controller) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	server := &http.Server{Handler: c.monitor, ReadHeaderTimeout: 10 * time.Second}
	if c.listener != nil {
		klog.FromContext(ctx).Info("Serving the monitor", "url", "http://"+c.listener.Addr().String())
		group.Go(func() error {
			if err := server.Serve(c.listener); !errors.Is(err, http.ErrServerClosed) {
				return fmt.Errorf("-listen: %w", err)
			}
			return nil
		})
	}
	group.Go(func() error {
		defer server.Close()
		if err := c.client.Run(ctx, c.runners...); !errors.Is(err, ErrDone) {
			return err
		}
		return nil
	})
	return group.Wait()
}

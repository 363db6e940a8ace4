package reconq

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/launch"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue/lease"
	"github.com/reconq/reconq/queue/monitor"
)

// Run calls setup, and runs what it added until ctx ends or a runner fails. It returns nil
// if ctx ended or a runner returned [ErrDone], and nothing failed in stopping. Unlike [Main]
// it reads no flags, handles no signals, holds no election and opens no port, so it suits
// a test, or a program that has its own.
//
// name is the user agent, the default field manager and the reporter of Events. It has the
// form of a Kubernetes object's name, in at most 63 characters. The options are the
// Client's. cfg is not changed. If the Client is a shadow, no Event is sent, and
// nothing given to [App.Serve] is run.
func Run(ctx context.Context, cfg *rest.Config, name string, setup func(*App) error, opts ...informer.ClientOption) error {
	if err := checkArguments(cfg, name, setup); err != nil {
		return fmt.Errorf("reconq: %w", err)
	}
	p := &program{name: name, config: rest.CopyConfig(cfg), metrics: prometheus.NewRegistry()}
	p.config.UserAgent = name
	p.settings, ctx = launch.TakeSettings(ctx)
	err := p.setUpAndRun(ctx, setup, opts)
	if onlyDone(err) {
		return nil
	}
	return err
}

func checkArguments(cfg *rest.Config, name string, setup func(*App) error) error {
	problems := append(validation.IsDNS1123Subdomain(name), validation.IsQualifiedName(name)...)
	switch {
	case cfg == nil:
		return errors.New("the rest.Config is nil")
	case setup == nil:
		return errors.New("the setup function is nil")
	case len(problems) > 0:
		return fmt.Errorf("the name %q: %s", name, problems[0])
	}
	return nil
}

// A program is one call of Run.
type program struct {
	name     string
	config   *rest.Config
	settings launch.Settings
	metrics  *prometheus.Registry
}

func (p *program) setUpAndRun(ctx context.Context, setup func(*App) error, opts []informer.ClientOption) error {
	if len(p.settings.Namespaces) > 0 {
		opts = append(slices.Clip(opts), informer.WithNamespaces(p.settings.Namespaces...))
	}
	client, err := informer.NewClient(p.config, opts...)
	if err != nil {
		return err
	}
	events, err := newEventSender(ctx, p.config, client, p.name)
	if err != nil {
		return err
	}
	defer events.stop()

	app := &App{Client: client, Events: events, Metrics: p.metrics, Lease: lease.Config{Namespace: p.settings.LeaseNamespace, Name: p.name}}
	err = setup(app)
	app.setUp = true
	if err != nil {
		return err
	}
	if len(app.added)+len(app.served) == 0 {
		klog.FromContext(ctx).Info("Only informers will run, since setup gave nothing to App.Add or App.Serve")
	}
	if client.IsShadow() {
		app.served, p.settings.LeaderElect = nil, false
	}
	return p.run(ctx, app)
}

func (p *program) run(ctx context.Context, app *App) error {
	leader, err := p.newLeader(app)
	if err != nil {
		return err
	}
	workers, servers := app.added, app.served
	if leader != nil {
		workers = []informer.Runner{leader}
	}
	// The monitor is made even if it is not served, so that a test finds a clash of names.
	handler := monitor.New(monitor.Config{
		Client: app.Client, Queues: queuesAmong(slices.Concat(app.added, app.served)), Leader: leader,
		Collectors: []prometheus.Collector{p.metrics}, Ready: app.Ready,
	})
	if p.settings.Listen != "" {
		server, err := listen(p.settings.Listen, handler)
		if err != nil {
			return err
		}
		servers = append(servers, server)
	}
	return serveDuring(ctx, servers, func(ctx context.Context) error { return app.Client.Run(ctx, workers...) })
}

// newLeader returns nil if there is no election.
func (p *program) newLeader(app *App) (*lease.Leader, error) {
	if !p.settings.LeaderElect {
		return nil, nil
	}
	if app.Lease.Name == "" {
		return nil, FlagErrorf("-leader-elect: this program works on every replica, and has no Lease")
	}
	leader, err := lease.NewLeader(p.config, app.Lease, app.added...)
	if err != nil {
		return nil, fmt.Errorf("-leader-elect: %w", err)
	}
	return leader, nil
}

func queuesAmong(runners []informer.Runner) (queues []monitor.Queue) {
	for _, r := range runners {
		if q, ok := r.(monitor.Queue); ok {
			queues = append(queues, q)
		}
	}
	return queues
}

// serveDuring runs the servers until work has returned, since its last writes may need a
// webhook, and probes must be answered during a graceful stop. A server's failure ends work's
// context, as ctx does.
func serveDuring(ctx context.Context, servers []informer.Runner, work func(context.Context) error) error {
	working, stopWork := context.WithCancel(ctx)
	defer stopWork()
	serving, stopServers := context.WithCancelCause(context.WithoutCancel(ctx))

	served := make(chan error, len(servers))
	for _, server := range servers {
		go func() {
			served <- run.All(serving, []informer.Runner{server}).Err
			stopWork()
		}()
	}
	errs := []error{work(working)}
	stopServers(context.Cause(ctx)) // The cause may be queue.ErrAbort.
	for range servers {
		errs = append(errs, <-served)
	}
	return errors.Join(errs...)
}

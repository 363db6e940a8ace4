package reconq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/launch"
	"github.com/reconq/reconq/internal/recorder"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/shadow"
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
// Client's. cfg is not changed. If the Client is a shadow, as it is with a shadow's ctx, no
// Event is sent, and nothing given to [App.Serve] is run.
func Run(ctx context.Context, cfg *rest.Config, name string, setup func(*App) error, opts ...informer.ClientOption) error {
	if err := checkArguments(cfg, name, setup); err != nil {
		return fmt.Errorf("reconq: %w", err)
	}
	p := &program{name: name, options: opts}
	return p.withApp(ctx, cfg, setup, p.run)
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

// A program is one call of Run. It has an App for its own cluster, and one for each call of RunOn.
type program struct {
	name    string
	options []informer.ClientOption
	scheme  func() *runtime.Scheme          // is made at the first Event, and serves every App
	monitor atomic.Pointer[monitor.Monitor] // is nil until setup has returned
}

// withApp makes an App for one cluster, has setup fill it, and gives it to work.
func (p *program) withApp(ctx context.Context, cfg *rest.Config, setup func(*App) error, work func(context.Context, *App) error) (err error) {
	defer func() {
		if onlyDone(err) {
			err = nil
		}
	}()
	app, err := p.newApp(ctx, cfg)
	if err != nil {
		return err
	}
	if !app.Client.IsShadow() {
		sender, err := recorder.New(ctx, app.config, p.name, p.scheme)
		if err != nil {
			return err
		}
		defer sender.Stop()
		app.Events = sender
	}

	err = setup(app)
	app.setUp = true
	if err != nil {
		return err
	}
	if len(app.added)+len(app.everywhere)+len(app.served) == 0 {
		klog.FromContext(ctx).Info("Only informers will run, since setup gave nothing to App.Add or App.Serve")
	}
	if app.Client.IsShadow() {
		app.served, app.settings.LeaderElect = nil, false
	}
	return work(ctx, app)
}

// newApp returns an App whose Events are dropped. Its Client is a shadow if ctx has one.
func (p *program) newApp(ctx context.Context, cfg *rest.Config) (_ *App, err error) {
	app := &App{
		Events: new(events.FakeRecorder), Lease: lease.Config{Name: p.name},
		program: p, config: rest.CopyConfig(cfg), registry: prometheus.NewRegistry(),
	}
	app.Metrics, app.receiver, app.config.UserAgent = app.registry, launch.NewReceiver(app.takeSettings), p.name
	if s := run.ShadowOf(ctx); s != nil {
		server, _, err := rest.DefaultServerUrlFor(cfg)
		if err != nil {
			return nil, fmt.Errorf("reconq: %w", err)
		}
		shadow.Wrap(app.config, server, s)
	}
	if app.Client, err = informer.NewClient(app.config, p.options...); err != nil {
		return nil, err
	}
	if p.scheme == nil {
		p.scheme = sync.OnceValue(app.Client.Scheme)
	}
	return app, nil
}

// run runs the App of the program's own cluster, with the election and the monitor.
func (p *program) run(ctx context.Context, app *App) error {
	leader, err := app.newLeader()
	if err != nil {
		return err
	}
	// The monitor is made even if it is not served, so that a test finds a clash of names.
	p.monitor.Store(monitor.New(monitor.Config{
		Client: app.Client, Queues: app.queues(), Leader: leader,
		Collectors: []prometheus.Collector{app.registry}, Ready: app.Ready, AllowPage: app.AllowPage,
	}))
	if app.settings.Listen != "" {
		server, err := listen(app.settings.Listen, p.monitor.Load())
		if err != nil {
			return err
		}
		app.served = append(app.served, server)
	}
	if leader != nil {
		return app.run(ctx, []informer.Runner{leader})
	}
	return app.run(ctx, app.added)
}

// newLeader returns nil if there is no election.
func (a *App) newLeader() (*lease.Leader, error) {
	if !a.settings.LeaderElect {
		return nil, nil
	}
	if a.Lease.Name == "" {
		return nil, FlagErrorf("-leader-elect: this program works on every replica, and has no Lease")
	}
	leader, err := lease.NewLeader(a.config, a.Lease, a.added...)
	if err != nil {
		return nil, fmt.Errorf("-leader-elect: %w", err)
	}
	return leader, nil
}

// run runs the App's Client and its runners. added is what Add was given, or a Leader that runs that.
func (a *App) run(ctx context.Context, added []informer.Runner) error {
	return serveDuring(ctx, a.served, func(ctx context.Context) error { return a.Client.Run(ctx, slices.Concat(added, a.everywhere)...) })
}

// serveDuring runs the servers until work has returned, because work's last writes may need a webhook, and
// probes must be answered during a graceful stop. work's context ends when ctx ends or a server fails.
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

package informertest

import (
	"context"
	"slices"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/probe"
)

// A run is one call of a client's Run.
type run struct {
	client  *informer.Client
	runners []informer.Runner
	synced  chan struct{}
	running context.Context // ends when Run has returned
}

// Run runs the client and the runners in the background, as
// [informer.Client.Run] does, until stop is called or the test ends. An error
// fails the test, and what they log goes to the test's log. stop returns once
// they have ended.
func (c *Cluster) Run(client *informer.Client, runners ...informer.Runner) (stop func()) {
	// The run is noted here too, since a client with a transport of its own does not report it.
	synced, ended := c.noteRun(client, runners)
	runners = append(slices.Clone(runners), informer.RunnerFunc(func(context.Context) error {
		synced()
		return nil
	}))
	return c.background(context.Background(), "Run", func(ctx context.Context) error {
		defer ended()
		return client.Run(ctx, runners...)
	})
}

// Start is [Cluster.Run] for a whole program that makes its own client on the cluster's
// config, as reconq.Run does. On real time, [Cluster.Settle] first waits until the program
// has begun to run an [informer.Client] with the given context, or has returned.
func (c *Cluster) Start(program func(context.Context) error) (stop func()) {
	starting, begun := context.WithCancel(context.Background())
	c.mu.Lock()
	c.starts = append(c.starts, starting)
	c.mu.Unlock()
	return c.background(context.WithValue(context.Background(), begunKey{}, begun), "Start", func(ctx context.Context) error {
		defer begun()
		return program(ctx)
	})
}

// begunKey is the context key of the function that tells Settle that a program has begun.
type begunKey struct{}

// background calls f on a new goroutine, with the test's logger.
func (c *Cluster) background(ctx context.Context, method string, f func(context.Context) error) (stop func()) {
	logger := ktesting.NewLogger(c.t, ktesting.NewConfig(ktesting.Verbosity(0)))
	ctx, cancel := context.WithCancel(probe.NewContext(klog.NewContext(ctx, logger), c.server.Probe()))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := f(ctx); err != nil {
			c.t.Errorf("informertest: %s: %v", method, err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	c.t.Cleanup(stop)
	return stop
}

// onRun is told by each client on the cluster's config that its Run has begun.
func (c *Cluster) onRun(ctx context.Context, client any, runners []informer.Runner) (synced, ended func()) {
	if begun, ok := ctx.Value(begunKey{}).(context.CancelFunc); ok {
		defer begun()
	}
	return c.noteRun(client.(*informer.Client), runners)
}

// noteRun makes Settle wait for a client, unless it already does.
func (c *Cluster) noteRun(client *informer.Client, runners []informer.Runner) (synced, ended func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.ContainsFunc(c.runs, func(r *run) bool { return r.client == client }) {
		return func() {}, func() {}
	}
	running, ended := context.WithCancel(context.Background())
	r := &run{client: client, runners: slices.Clone(runners), synced: make(chan struct{}), running: running}
	c.runs = append(c.runs, r)
	return func() { close(r.synced) }, ended
}

// waitForStarts reports whether the programs given to Start had all begun before ctx ended.
func (c *Cluster) waitForStarts(ctx context.Context) bool {
	c.mu.Lock()
	starts := slices.Clone(c.starts)
	c.mu.Unlock()
	for _, starting := range starts {
		select {
		case <-starting.Done():
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// liveRuns returns the runs that have not ended.
func (c *Cluster) liveRuns() []*run {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs = slices.DeleteFunc(c.runs, func(r *run) bool { return r.running.Err() != nil })
	return slices.Clone(c.runs)
}

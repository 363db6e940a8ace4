package informertest

import (
	"context"
	"slices"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/reconq/reconq/informer"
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
	logger := ktesting.NewLogger(c.t, ktesting.NewConfig(ktesting.Verbosity(0)))
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), logger))
	running, ended := context.WithCancel(context.Background())
	r := &run{client: client, runners: slices.Clone(runners), synced: make(chan struct{}), running: running}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs = append(c.runs, r)
	go func() {
		defer ended()
		markSynced := informer.RunnerFunc(func(context.Context) error {
			close(r.synced)
			return nil
		})
		if err := client.Run(ctx, slices.Concat(r.runners, []informer.Runner{markSynced})...); err != nil {
			c.t.Errorf("informertest: Run: %v", err)
		}
	}()
	stop = func() {
		cancel()
		<-running.Done()
	}
	c.t.Cleanup(stop)
	return stop
}

// liveRuns returns the runs that have not ended.
func (c *Cluster) liveRuns() []*run {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs = slices.DeleteFunc(c.runs, func(r *run) bool { return r.running.Err() != nil })
	return slices.Clone(c.runs)
}

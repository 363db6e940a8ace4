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

func newRun(client *informer.Client, runners []informer.Runner) (_ *run, ended func()) {
	running, ended := context.WithCancel(context.Background())
	return &run{client: client, runners: slices.Clone(runners), synced: make(chan struct{}), running: running}, ended
}

// Run runs the client and the runners in the background, as
// [informer.Client.Run] does, until stop is called or the test ends. An error
// fails the test, and what they log goes to the test's log. stop returns once
// they have ended.
func (c *Cluster) Run(client *informer.Client, runners ...informer.Runner) (stop func()) {
	logger := ktesting.NewLogger(c.t, ktesting.NewConfig(ktesting.Verbosity(0)))
	ctx, cancel := context.WithCancel(klog.NewContext(context.Background(), logger))
	r, ended := newRun(client, runners)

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
		<-r.running.Done()
	}
	c.t.Cleanup(stop)
	return stop
}

// noticeRun follows a client that was started in another way than by [Cluster.Run].
func (c *Cluster) noticeRun(client any, runners []informer.Runner) (synced, ended func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.ContainsFunc(c.runs, func(r *run) bool { return r.client == client }) {
		return func() {}, func() {}
	}
	r, ended := newRun(client.(*informer.Client), runners)
	c.runs = append(c.runs, r)
	return func() { close(r.synced) }, ended
}

// liveRuns returns the runs that have not ended.
func (c *Cluster) liveRuns() []*run {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs = slices.DeleteFunc(c.runs, func(r *run) bool { return r.running.Err() != nil })
	return slices.Clone(c.runs)
}

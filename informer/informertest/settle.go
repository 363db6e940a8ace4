package informertest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/reconq/reconq/informer"
)

const (
	realLimit    = time.Minute // longer than the 30s after which Run reports an informer that cannot sync
	virtualLimit = time.Hour   // longer than twenty attempts at the default backoff
)

// Settle waits until nothing more will happen unless time passes or the test
// acts: the cluster's running clients have synced, informers have stored every
// event that is not held, handlers have returned, and each runner that has a
// WaitIdle method, as a queue does, is idle. It does not poll.
//
// It sees the clients of [Cluster.Run] and [Cluster.Start], and any other once its Run
// has begun. Under synctest it first calls [testing/synctest.Wait], so a goroutine that
// the test has just started gets that far.
//
// It waits out a queue's retries and loops, but not its AddAfter and RequeueAfter timers, nor its
// tasks. A failing informer skips its backoff, and counts as settled if it still fails. It
// cannot see into plain client-go informers, or a runner that wraps a queue.
//
// It fails the test, naming the keys and informers that are failing, if that takes a
// minute, or an hour of virtual time, or after 5,000 repeats of one write or 100,000
// writes in all. A watch that the test itself opened must be read or stopped.
//
// Under synctest it waits for plain informers and wrapped queues too, but not for their retries. To
// pass a timer there, call time.Sleep and settle again.
func (c *Cluster) Settle() {
	c.t.Helper()
	c.settleWithinLimit(func(ctx context.Context) string { return c.settle(ctx, waitIdleOf) })
}

func settleLimit() time.Duration {
	if onVirtualTime() {
		return virtualLimit
	}
	return realLimit
}

// settleWithinLimit fails the test if settle returns something that it was still waiting for.
func (c *Cluster) settleWithinLimit(settle func(context.Context) (waitingFor string)) {
	c.t.Helper()
	ctx, abandon := context.WithCancelCause(context.Background())
	defer abandon(nil)
	defer c.writes.enforceLimits(settleLimit(), abandon)()

	if onVirtualTime() {
		waitForGoroutines(ctx)
	} else if !c.waitForStarts(ctx) {
		c.t.Fatalf("informertest: not settled %v; waiting for a program given to Start to run a client", context.Cause(ctx))
	}
	if waitingFor := settle(ctx); waitingFor != "" {
		runs := c.liveRuns()
		c.t.Fatalf("informertest: not settled %v; waiting for %s%s%s",
			context.Cause(ctx), waitingFor, failingKeysOf(runs), failingInformers(runs))
	}
	c.shared.check(c.t)
}

// A waitFunc waits for one runner to have no work, or returns ctx's error.
type waitFunc func(ctx context.Context) error

// waitIdleOf returns nil for a runner that cannot tell when it has no work.
func waitIdleOf(runner informer.Runner) waitFunc {
	if i, ok := runner.(interface{ WaitIdle(context.Context) error }); ok {
		return i.WaitIdle
	}
	return nil
}

// settle returns what it was waiting for if ctx ended first.
func (c *Cluster) settle(ctx context.Context, waitOf func(informer.Runner) waitFunc) (waitingFor string) {
	c.server.Probe().Hurry()
	var idlers []idler
	for _, r := range c.liveRuns() {
		select {
		case <-r.synced:
		case <-r.running.Done():
		case <-ctx.Done():
			return "a client to sync"
		}
		idlers = append(idlers, r.idlers(waitOf)...)
	}
	if waitingFor := c.quiesce(ctx, idlers); waitingFor != "" {
		return waitingFor
	}
	// An informer whose watch had just been cut has only now begun its backoff.
	c.server.Probe().Hurry()
	return c.quiesce(ctx, idlers)
}

func (c *Cluster) quiesce(ctx context.Context, idlers []idler) (waitingFor string) {
	// One queue can add a key to another queue that was found idle a moment before, and the probe does not see
	// that add. So the queues are checked in rounds: a chain of n queues needs n rounds.
	var last uint64
	for quiet := 0; quiet <= max(1, len(idlers)); quiet++ {
		begun, err := c.server.Wait(ctx)
		if err != nil || ctx.Err() != nil {
			return "informers, handlers and watches"
		}
		if begun != last {
			last, quiet = begun, 0
		}
		for _, i := range idlers {
			if !i.wait(ctx) {
				return i.name
			}
		}
	}
	return ""
}

// An idler is a runner that can tell when it has no work.
type idler struct {
	name     string
	waitIdle waitFunc
	running  context.Context
}

func (r *run) idlers(waitOf func(informer.Runner) waitFunc) (idlers []idler) {
	for n, runner := range r.runners {
		if wait := waitOf(runner); wait != nil {
			idlers = append(idlers, idler{fmt.Sprintf("runner %d (%T) to be idle", n, runner), wait, r.running})
		}
	}
	return idlers
}

// wait reports whether the runner became idle, or was stopped, before ctx ended.
func (i idler) wait(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(i.running, cancel)()
	return i.waitIdle(ctx) == nil || i.running.Err() != nil
}

func failingInformers(runs []*run) string {
	var lines strings.Builder
	for _, r := range runs {
		for _, status := range r.client.Snapshot() {
			if status.Err != nil {
				fmt.Fprintf(&lines, "\nthe informer of %s is failing: %v", status.Resource, status.Err)
			}
		}
	}
	return lines.String()
}

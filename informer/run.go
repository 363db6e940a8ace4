package informer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/probe"
	"github.com/reconq/reconq/internal/run"
)

const (
	progressInterval = 10 * time.Second // between log lines about a slow first sync
	stopLimit        = 5 * time.Second  // for handlers to return
)

// A Runner is work that needs synced caches, such as a queue. Run must return
// soon after its context ends.
type Runner = interface{ Run(context.Context) error }

// RunnerFunc makes a function a Runner.
type RunnerFunc func(context.Context) error

// Run calls f.
func (f RunnerFunc) Run(ctx context.Context) error { return f(ctx) }

// Run starts the informers, waits until they have synced, and then starts the
// runners. It goes on until ctx ends or a runner fails, even if every runner has
// returned nil. It then stops the runners, and after them the informers, whose
// caches stay readable. It returns the runners' errors, less any part that only says
// that their context ended.
//
// An informer that can never work, as with a bad selector or an unregistered
// type, is Run's error at once. So is the cause of a required informer that has
// failed for the start timeout without ever syncing; a slow list is not a failure.
// Informers made after Run began start at once, and cannot fail it.
//
// A lease.Leader among the runners has every informer list again before it takes over
// from another. If one that is Optional, or was made after Run began, fails to list
// then, it drops its objects, and is unavailable until it has listed.
//
// A handler that has not returned 5 seconds after the stop is abandoned, with an
// error. A Client runs once.
//
// While it waits for the first lists, Run logs their progress every 10 seconds. It waits through 5
// minutes of 429s, also for an Optional informer. Of an informer with NewNamespaces that fails to list
// for a new leader, only the namespace that failed is dropped.
func (c *Client) Run(ctx context.Context, runners ...Runner) (err error) {
	if i := slices.Index(runners, nil); i >= 0 {
		return fmt.Errorf("informer: runner %d is nil", i)
	}
	ctx = probe.NewContext(run.WithShadow(ctx, c.writes.Shadow), c.caches.Group.Probe)
	initial, ok := c.caches.Begin(ctx)
	if !ok {
		return errors.New("informer: this Client has already been run")
	}
	reportSynced, reportEnded := c.caches.Group.Probe.Running(ctx, c, runners)
	defer reportEnded()
	defer func() {
		if !c.caches.Stop(stopLimit) {
			err = errors.Join(err, fmt.Errorf("informer: a handler, filter or transform is still running %v after the stop", stopLimit))
		}
	}()

	if err := c.waitForStart(ctx, initial); err != nil || ctx.Err() != nil {
		return err
	}
	c.synced.Store(true)
	defer c.synced.Store(false)
	reportSynced()
	return run.All(run.WithRefresh(ctx, c.caches.Refresh), runners).Err
}

// HasSynced reports whether the informers made before Run have synced, or are
// Optional and unavailable, and Run has not returned. It suits a readiness probe:
// it is true on a standby, and stays true through an outage.
func (c *Client) HasSynced() bool { return c.synced.Load() }

// waitForStart returns nil if ctx ends first.
func (c *Client) waitForStart(ctx context.Context, pending []*cache.View) error {
	for {
		interval, cancel := context.WithTimeout(ctx, progressInterval)
		var err error
		pending, err = cache.AwaitEach(interval, c.caches, pending, (*cache.View).Started)
		cancel()
		if errors.Is(err, ErrNotServed) {
			return fmt.Errorf("%w; if it is a custom resource, install its CRD", err)
		}
		if err != nil || len(pending) == 0 || ctx.Err() != nil {
			return err
		}
		for _, v := range pending {
			s := v.Status()
			klog.FromContext(ctx).Info("Waiting for an informer to sync", "resource", s.Resource,
				"received", v.Received(), "handler", s.Handler, "err", s.Err)
		}
	}
}

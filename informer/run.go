package informer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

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
// caches stay readable. It returns the runners' errors, or nil if ctx ended.
//
// An informer that can never work, as with a bad selector or an unregistered
// type, is Run's error at once. So is the cause of a required informer that has
// failed for 30 seconds without ever syncing; a slow list is not a failure.
// Informers made after Run began start at once, and cannot fail it.
//
// A handler that has not returned 5 seconds after the stop is abandoned, with an
// error. A Client runs once.
func (c *Client) Run(ctx context.Context, runners ...Runner) (err error) {
	if i := slices.Index(runners, nil); i >= 0 {
		return fmt.Errorf("informer: runner %d is nil", i)
	}
	required := c.members()
	stop, err := c.begin(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()

	if err := c.waitForSync(ctx, required); err != nil || ctx.Err() != nil {
		return err
	}
	c.synced.Store(true)
	defer c.synced.Store(false)
	return runAll(ctx, runners)
}

// HasSynced reports whether the informers made before Run have synced, or are
// Optional and unavailable, and Run has not returned. It suits a readiness probe:
// it is true on a standby, and stays true through an outage.
func (c *Client) HasSynced() bool { return c.synced.Load() }

func (c *Client) waitForSync(ctx context.Context, pending []member) error {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for report := false; ; {
		var errs []error
		pending = slices.DeleteFunc(pending, func(m member) bool {
			done, received, err := m.await()
			errs = append(errs, err)
			if !done && report {
				s := m.status()
				klog.FromContext(ctx).Info("Waiting for an informer to sync", "resource", s.Resource, "received", received, "err", s.Err)
			}
			return done
		})
		if err := errors.Join(errs...); err != nil || len(pending) == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-c.progress:
			report = false
		case <-ticker.C:
			report = true
		}
	}
}

// poke tells Run that an informer may have synced or given up.
func (c *Client) poke() {
	select {
	case c.progress <- struct{}{}:
	default:
	}
}

func runAll(ctx context.Context, runners []Runner) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := make([]error, len(runners))
	var wg sync.WaitGroup
	for i, r := range runners {
		wg.Go(func() {
			if err := r.Run(ctx); err != nil && !run.Stopped(ctx, err) {
				errs[i] = err
				cancel()
			}
		})
	}
	<-ctx.Done()
	wg.Wait()
	return errors.Join(errs...)
}

// begin starts the tasks that waited for Run. stop ends every task.
func (c *Client) begin(ctx context.Context) (stop func() error, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx != nil {
		return nil, errors.New("informer: this Client has already been run")
	}
	ctx, cancel := context.WithCancel(ctx)
	c.ctx = ctx
	c.probe.Begin() // no task may seem to be the last before all have begun
	defer c.probe.End()
	for _, task := range c.waiting {
		c.launch(task)
	}
	c.waiting = nil

	return func() error {
		c.mu.Lock()
		cancel()
		c.mu.Unlock()
		done := make(chan struct{})
		go func() { c.tasks.Wait(); close(done) }()
		select {
		case <-done:
			return nil
		case <-time.After(stopLimit):
			return fmt.Errorf("informer: a handler, filter or transform is still running %v after the stop", stopLimit)
		}
	}, nil
}

// spawn runs task on a goroutine that Run owns: now, when Run begins, or never if
// it has stopped.
func (c *Client) spawn(task func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ctx == nil:
		c.waiting = append(c.waiting, task)
	case c.ctx.Err() == nil:
		c.launch(task)
	}
}

func (c *Client) launch(task func(context.Context)) {
	ctx := c.ctx
	c.probe.Begin()
	c.tasks.Go(func() {
		defer c.probe.End()
		task(ctx)
	})
}

// context returns the informers' context, for its logger.
func (c *Client) context() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx == nil {
		return context.Background()
	}
	return c.ctx
}

package explore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reconq/reconq/internal/probe"
	"github.com/reconq/reconq/queue"
)

const (
	// returnLimit is how long an Actor may go on after its context has ended.
	returnLimit = 10 * time.Minute
	// A controller that returns by itself is restarted after a delay, as a kubelet would do it.
	firstRestartDelay, longestRestartDelay = 10 * time.Second, 5 * time.Minute
	// maxExits is how often a controller may return an error in one run that has faults.
	maxExits = 5
)

// call returns the error of an Actor whose requests go through t. It ends the run if the Actor
// panics, or does not return.
func (r *run) call(ctx context.Context, name string, actor Actor, t *transport) error {
	ctx = context.WithValue(ctx, callerKey{}, t)
	cfg := r.Server.Config()
	if t.role != script {
		cfg.Transport = t
	}
	result := make(chan error, 1)
	go func() {
		err := errors.New("runtime.Goexit was called")
		defer func() {
			if value := recover(); value != nil {
				r.end(fmt.Errorf("%s panicked: %v%s", name, value, probe.PanicStack()))
			}
			result <- err
		}()
		err = actor(ctx, cfg)
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-result:
		return err
	case <-time.After(returnLimit):
		r.end(fmt.Errorf("%s has not returned %v after its context ended", name, returnLimit))
		return ctx.Err()
	}
}

// startBackground starts the scenario's Background. The result waits until they have returned.
func (r *run) startBackground() (wait func()) {
	var running sync.WaitGroup
	for i, actor := range r.Background {
		running.Go(func() {
			name := fmt.Sprint("Background ", i+1)
			if err := r.call(r.ctx, name, actor, &transport{run: r, role: backgroundRequest, life: r.ctx}); err != nil {
				r.end(stepError{fmt.Errorf("%s failed: %w", name, err)})
			}
		})
	}
	return running.Wait
}

// A controller keeps the scenario's Controller running, from start until stop.
type controller struct {
	*run
	exits       int
	downThrough int    // the step at whose end the Controller is started again, or 0 if it is up
	stop        func() // crashes the Controller, and waits for it to return
}

// goDown stops the Controller until the end of a step.
func (c *controller) goDown(through int) {
	c.note("  ! the controller goes down")
	c.stop()
	c.downThrough = max(c.downThrough, through)
}

// startIfDown starts a Controller that was to be down no longer than to the end of the step.
func (c *controller) startIfDown(step int) {
	if c.downThrough > 0 && c.downThrough <= step {
		c.downThrough = 0
		c.note("  ! the controller starts again")
		c.start()
	}
}

func (c *controller) start() {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(c.ctx))
	done := make(chan struct{})
	c.stop = func() {
		cancel(queue.ErrAbort)
		<-done
	}
	go func() {
		defer close(done)
		for delay := firstRestartDelay; ctx.Err() == nil && c.ctx.Err() == nil; {
			if crashed := c.runOnce(ctx); !crashed {
				select {
				case <-time.After(delay):
				case <-ctx.Done():
				}
				delay = min(2*delay, longestRestartDelay)
			}
			c.turns.take(script, "restart")
		}
	}()
}

// runOnce calls the Controller, and reports whether it was crashed before it returned.
func (c *controller) runOnce(ctx context.Context) (crashed bool) {
	ctx, cancel := context.WithCancelCause(ctx)
	crash := func() { cancel(queue.ErrAbort) }
	defer crash()
	c.locked(c.noteActivity)
	t := &transport{run: c.run, role: controllerRequest, life: ctx, crash: crash}
	c.process.Store(t)
	err := c.call(ctx, "Controller", c.Controller, t)
	if ctx.Err() != nil {
		return true
	}
	c.note("  the controller exits")
	if err != nil {
		c.exits++
		if len(c.plan) == 0 || c.exits > maxExits {
			c.end(fmt.Errorf("Controller failed: %w", err)) //nolint:staticcheck // It is the name of a field.
		}
	}
	return false
}

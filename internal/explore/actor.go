package explore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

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

// call returns an Actor's error. It ends the run if the Actor panics, or does not return.
func (r *run) call(ctx context.Context, name string, actor Actor, cfg *rest.Config) error {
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

// A controller keeps the scenario's Controller running, from start until stop.
type controller struct {
	*run
	exits int
	stop  func() // crashes the Controller, and waits for it to return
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
	c.locked(func() { c.active = time.Now() })
	err := c.call(ctx, "Controller", c.Controller, c.configFor(ctx, crash))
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

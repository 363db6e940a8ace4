package run

import (
	"context"
	"sync"
	"time"

	"github.com/reconq/reconq/internal/probe"
)

// A Group is the goroutines that a client's Run owns. The zero value has not begun.
type Group struct {
	Probe *probe.Probe // counts each task while it runs; may be nil

	mu      sync.Mutex
	ctx     context.Context // of the tasks; nil before Begin
	cancel  context.CancelFunc
	waiting []func(context.Context)
	tasks   sync.WaitGroup
}

// Go runs task on a new goroutine, now or when the Group begins. It reports false, and
// does nothing, if the Group has stopped.
func (g *Group) Go(task func(context.Context)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.ctx == nil:
		g.waiting = append(g.waiting, task)
	case g.ctx.Err() == nil:
		g.startLocked(task)
	default:
		return false
	}
	return true
}

func (g *Group) startLocked(task func(context.Context)) {
	ctx := g.ctx
	g.Probe.Begin()
	g.tasks.Go(func() {
		defer g.Probe.End()
		task(ctx)
	})
}

// Begin starts the waiting tasks, with ctx's values. Only Stop cancels their context.
// It reports false if the Group has begun before.
func (g *Group) Begin(ctx context.Context) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx != nil {
		return false
	}
	g.ctx, g.cancel = context.WithCancel(context.WithoutCancel(ctx))
	g.Probe.Begin() // No task may seem to be the last before all have begun.
	defer g.Probe.End()
	for _, task := range g.waiting {
		g.startLocked(task)
	}
	g.waiting = nil
	return true
}

// Stop cancels the tasks, and reports whether all of them returned within the limit.
func (g *Group) Stop(limit time.Duration) bool {
	g.mu.Lock()
	g.cancel()
	g.mu.Unlock()

	done := make(chan struct{})
	go func() {
		g.tasks.Wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// Context returns the tasks' context, which has ended if the Group has stopped. Before
// Begin it is the background context.
func (g *Group) Context() context.Context {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx == nil {
		return context.Background()
	}
	return g.ctx
}

package bridge

import (
	"context"
	"sync"
	"sync/atomic"
)

// A taskGroup is the goroutines that a cache's Start owns.
type taskGroup struct {
	ctx     context.Context // ends at the stop; every task must then return
	cancel  context.CancelFunc
	started chan struct{} // is closed at the start, under mu

	mu      sync.Mutex
	waiting []func()
	running sync.WaitGroup
}

func newTaskGroup() *taskGroup {
	g := &taskGroup{started: make(chan struct{})}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g
}

// add runs task on a new goroutine, now or at the start. After the stop it does nothing.
func (g *taskGroup) add(task func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case !g.hasStarted():
		g.waiting = append(g.waiting, task)
	case g.ctx.Err() == nil:
		g.running.Go(task)
	}
}

// start reports false if it has been called before.
func (g *taskGroup) start() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hasStarted() {
		return false
	}
	close(g.started)
	for _, task := range g.waiting {
		g.running.Go(task)
	}
	g.waiting = nil
	return true
}

func (g *taskGroup) hasStarted() bool { return isClosed(g.started) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (g *taskGroup) stop() {
	g.mu.Lock()
	g.cancel()
	g.mu.Unlock()
	g.running.Wait()
}

// A countdown is a client-go DoneChecker that is done when each of an informer's watches is.
type countdown struct {
	name string
	left atomic.Int64
	done chan struct{}
}

func newCountdown(name string, watches int) *countdown {
	c := &countdown{name: name, done: make(chan struct{})}
	c.left.Store(int64(watches))
	return c
}

func (c *countdown) finishOne() {
	left := c.left.Add(-1)
	if left == 0 {
		close(c.done)
	}
}

func (c *countdown) isDone() bool          { return isClosed(c.done) }
func (c *countdown) Name() string          { return c.name }
func (c *countdown) Done() <-chan struct{} { return c.done }

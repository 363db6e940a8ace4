package harness

import (
	"context"
	"sync"
)

// A gate holds callers back while anyone has it shut. The zero gate is open.
type gate struct {
	mu      sync.Mutex
	holders int
	opened  chan struct{} // nil while it is open
}

func (g *gate) shut() (open func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.holders++; g.holders == 1 {
		g.opened = make(chan struct{})
	}
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.holders--; g.holders == 0 {
			close(g.opened)
			g.opened = nil
		}
	})
}

// pass waits until the gate is open, and fails if ctx has ended.
func (g *gate) pass(ctx context.Context) error {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

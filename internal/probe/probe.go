// Package probe lets the in-process API server see into the informers that it
// serves: whether they have work in hand, which objects they share, what they run
// and what has panicked. A client finds the Probe on its transport, and passes it to
// its queues in their context. Against any other server it is nil, and the methods
// that a client calls cost nothing.
package probe

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
)

// A Carrier is a transport that has a Probe.
type Carrier interface {
	Probe() *Probe
}

// From returns the transport's Probe, or nil.
func From(rt http.RoundTripper) *Probe {
	if c, ok := rt.(Carrier); ok {
		return c.Probe()
	}
	return nil
}

// A Probe counts unfinished work. A goroutine that passes work on calls Begin for the receiver before it
// calls End for itself, so the count is zero only when everything is idle.
//
// The server counts a watch from when it is opened, or has something new to
// say, until its reader blocks in Read or closes it. An informer counts itself
// whenever it has no watch open, except in Sleep, and counts each handler that
// has events waiting.
type Probe struct {
	// OnShare, if set before use, is given each object that a cache is about to
	// share between readers.
	OnShare func(runtime.Object)
	// OnPanic, if set before use, is given each panic that the library recovers
	// from a user's function.
	OnPanic func(error)
	// OnRun, if set before use, is given each *informer.Client whose Run begins.
	OnRun func(ctx context.Context, client any, runners []Runner) (synced, ended func())

	mu       sync.Mutex
	busy     int
	begun    uint64
	idle     chan struct{} // closed when busy falls to zero; nil if nobody waits
	sleepers map[chan struct{}]struct{}
}

// Begin counts one piece of work.
func (p *Probe) Begin() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy++
	p.begun++
}

// End undoes one Begin.
func (p *Probe) End() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.busy--; p.busy == 0 && p.idle != nil {
		close(p.idle)
		p.idle = nil
	}
}

// Sleep waits for d, for ctx to end or for Hurry. The caller has called Begin,
// and is not counted while it sleeps.
func (p *Probe) Sleep(ctx context.Context, d time.Duration) {
	var hurry chan struct{}
	if p != nil {
		hurry = make(chan struct{})
		p.mu.Lock()
		if p.sleepers == nil {
			p.sleepers = map[chan struct{}]struct{}{}
		}
		p.sleepers[hurry] = struct{}{}
		p.mu.Unlock()
		p.End()
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.wake(hurry)
		}()
	}
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-hurry:
	}
}

// Hurry ends every Sleep, so that failing informers try again now. They are
// counted before it returns.
func (p *Probe) Hurry() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for sleeper := range p.sleepers {
		p.wake(sleeper)
	}
}

func (p *Probe) wake(sleeper chan struct{}) {
	if _, asleep := p.sleepers[sleeper]; asleep {
		delete(p.sleepers, sleeper)
		close(sleeper)
		p.busy++
		p.begun++
	}
}

// Wait blocks until no work is in hand, and returns how much has ever begun:
// two equal results mean that nothing happened between the calls.
func (p *Probe) Wait(ctx context.Context) (begun uint64, err error) {
	for {
		p.mu.Lock()
		if p.busy == 0 {
			defer p.mu.Unlock()
			return p.begun, nil
		}
		if p.idle == nil {
			p.idle = make(chan struct{})
		}
		idle := p.idle
		p.mu.Unlock()

		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-idle:
		}
	}
}

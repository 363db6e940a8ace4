package probe

import (
	"context"
	"fmt"
	"runtime/debug"

	"k8s.io/apimachinery/pkg/runtime"
)

// A Runner is what a client runs once it has synced.
type Runner = interface{ Run(context.Context) error }

type contextKey struct{}

// NewContext returns a context that carries p, or ctx itself if p is nil.
func NewContext(ctx context.Context, p *Probe) context.Context {
	if p == nil {
		return ctx
	}
	return context.WithValue(ctx, contextKey{}, p)
}

// FromContext returns the context's Probe, or nil.
func FromContext(ctx context.Context) *Probe {
	p, _ := ctx.Value(contextKey{}).(*Probe)
	return p
}

// Share passes obj to OnShare.
func (p *Probe) Share(obj runtime.Object) {
	if p != nil && p.OnShare != nil {
		p.OnShare(obj)
	}
}

// Panicked passes err to OnPanic, with where it happened and the stack. Call it from
// the deferred function that recovered.
func (p *Probe) Panicked(where string, err error) {
	if p != nil && p.OnPanic != nil {
		p.OnPanic(fmt.Errorf("%s: %w\n%s", where, err, debug.Stack()))
	}
}

// Running passes a client to OnRun. The client calls synced when it is about to start
// the runners, and ended when its Run returns.
func (p *Probe) Running(client any, runners []Runner) (synced, ended func()) {
	if p == nil || p.OnRun == nil {
		return func() {}, func() {}
	}
	return p.OnRun(client, runners)
}

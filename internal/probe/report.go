package probe

import (
	"context"
	"fmt"
	"path"
	goruntime "runtime"
	"strings"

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
		p.OnPanic(fmt.Errorf("%s: %w%s", where, err, PanicStack()))
	}
}

// PanicStack returns a line for each call that led to the panic that is being recovered.
// Unlike a full stack trace it has no addresses, so it is the same in every run.
func PanicStack() string {
	var stack strings.Builder
	callers := make([]uintptr, 32)
	frames := goruntime.CallersFrames(callers[:goruntime.Callers(0, callers)])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if frame.Function == "runtime.gopanic" {
			stack.Reset() // The calls so far are those of the recovery.
		} else {
			fmt.Fprintf(&stack, "\n    %s (%s:%d)", path.Base(frame.Function), frame.File, frame.Line)
		}
	}
	return stack.String()
}

// Running passes a client to OnRun. The client calls synced when it is about to start
// the runners, and ended when its Run returns.
func (p *Probe) Running(ctx context.Context, client any, runners []Runner) (synced, ended func()) {
	if p == nil || p.OnRun == nil {
		return func() {}, func() {}
	}
	return p.OnRun(ctx, client, runners)
}

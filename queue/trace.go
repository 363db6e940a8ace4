package queue

import (
	"context"
	"time"
)

// RunInfo describes a run that is starting.
type RunInfo struct {
	Queue, Key string
	Attempt    int           // as [Attempt] returns it
	Waited     time.Duration // for a worker, since the key became ready
	Causes     []string      // as in a [KeyStatus]
}

// WithTrace calls f before each run, as for starting a span. The reconciler gets the context
// that f returns, which must derive from the one that it was given. The function that f returns,
// unless it is nil, is called once when the run ends: with nil after any success, [RequeueAfter]
// included, and otherwise with the error or the panic. The default is no trace, at no cost.
func WithTrace(f func(context.Context, RunInfo) (context.Context, func(error))) Option {
	return func(s *settings) error {
		s.trace = f
		return require(f != nil, "WithTrace: the function is nil")
	}
}

// A span is the trace of one run.
type span[K comparable] struct {
	rawStatus rawStatus[K]
	waited    time.Duration
	end       func(error)
}

func (w *worker[K]) startSpan(ctx context.Context) context.Context {
	s := w.span
	status := s.rawStatus.status()
	ctx, s.end = w.q.trace(ctx, RunInfo{
		Queue: w.q.name, Key: status.Key, Attempt: status.Attempts, Waited: s.waited, Causes: status.Causes,
	})
	return ctx
}

func (w *worker[K]) endSpan() {
	s := w.span
	w.span = nil // If end calls runtime.Goexit, the worker comes here again.
	if s.end == nil {
		return
	}
	var err error
	if w.result.failures > 0 {
		err = w.result.err
	}
	w.call(func(context.Context) { s.end(err) }, func(error) {})
}

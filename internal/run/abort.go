package run

import "context"

type abortKey struct{}

// WithAbort returns a context that carries a second stop signal. A context's
// cause is set only once, so a graceful stop cannot be turned into an abort by
// cancelling again; closing abort does that.
func WithAbort(ctx context.Context, abort <-chan struct{}) context.Context {
	return context.WithValue(ctx, abortKey{}, abort)
}

// Aborted returns the channel given to WithAbort, or nil, which is never ready.
func Aborted(ctx context.Context) <-chan struct{} {
	abort, _ := ctx.Value(abortKey{}).(<-chan struct{})
	return abort
}

package run

import "context"

type listenerKey struct{}

// WithListener returns a context under which each queue that starts is given to listen, however
// deep inside another runner it lies.
func WithListener(ctx context.Context, listen func(queue Runner)) context.Context {
	return context.WithValue(ctx, listenerKey{}, listen)
}

// Announce tells ctx's listener, if it has one, that a queue has started.
func Announce(ctx context.Context, queue Runner) {
	if listen, ok := ctx.Value(listenerKey{}).(func(Runner)); ok {
		listen(queue)
	}
}

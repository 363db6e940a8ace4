package run

import "context"

// This file connects package lease with the queues and clients under it, which it cannot import.

type deadlineKey struct{}

// WithDeadlineCheck returns a context for work that may go on only while check returns nil. A process that
// was paused learns of a lost Lease too late, so check is called before each run and each write. check must
// be quick and must not block. Once check has failed, it must keep failing, and must make sure that the
// context is cancelled.
func WithDeadlineCheck(ctx context.Context, check func() error) context.Context {
	outer := DeadlineCheck(ctx) // A Leader may be a runner of another.
	if outer == nil {
		return context.WithValue(ctx, deadlineKey{}, check)
	}
	return context.WithValue(ctx, deadlineKey{}, func() error {
		if err := outer(); err != nil {
			return err
		}
		return check()
	})
}

// DeadlineCheck returns the check given to WithDeadlineCheck, or nil.
func DeadlineCheck(ctx context.Context) func() error {
	check, _ := ctx.Value(deadlineKey{}).(func() error)
	return check
}

type refreshKey struct{}

// WithRefresh returns a context whose runners can bring their client's caches up to date.
func WithRefresh(ctx context.Context, refresh func(context.Context) error) context.Context {
	return context.WithValue(ctx, refreshKey{}, refresh)
}

// Refresh returns once the caches show every write that had landed when it was called, and at
// once if ctx has no caches. It fails if ctx ends, or if a required cache has been unable to
// list for its client's start timeout.
func Refresh(ctx context.Context) error {
	if refresh, ok := ctx.Value(refreshKey{}).(func(context.Context) error); ok {
		return refresh(ctx)
	}
	return nil
}

package cache

import (
	"context"
	"errors"
	"iter"
)

// Failures yields the View's error after each list or watch that fails, until ctx ends, the View
// is closed or its client stops. Failures that come while the caller is busy are yielded as one.
func (v *View) Failures(ctx context.Context) iter.Seq[error] {
	return func(yield func(error) bool) {
		var seen uint64
		var err error
		hasEnded := func() bool { return errors.Is(err, errClosed) || errors.Is(err, errStopped) }
		hasFailed := func() bool {
			count := v.source.failures.Load()
			err = v.Err()
			if err == nil || count == seen {
				return hasEnded()
			}
			seen = count
			return true
		}
		for v.source.registry.Await(ctx, hasFailed) && !hasEnded() {
			if !yield(err) {
				return
			}
		}
	}
}

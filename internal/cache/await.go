package cache

import (
	"context"
	"errors"
	"slices"
)

// await calls done now, and again whenever a View may have been discovered, synced, listed,
// failed or been closed. It returns true once done does, and false once ctx has ended.
func (r *Registry) await(ctx context.Context, done func() bool) bool {
	for {
		progress := r.nextProgress()
		if done() {
			return true
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return false
		}
	}
}

func (r *Registry) nextProgress() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.progress == nil {
		r.progress = make(chan struct{})
	}
	return r.progress
}

// AwaitEach waits until check reports that every item is done, until check fails for any item, or until ctx
// ends. It returns the items that are not done. check may return an error only after some View has failed.
func AwaitEach[T any](ctx context.Context, r *Registry, items []T, check func(T) (done bool, fatal error)) (pending []T, err error) {
	isDone := func(item T) bool {
		done, fatal := check(item)
		err = errors.Join(err, fatal)
		return done
	}
	// Checking every item at each step of progress would take quadratic time. So every item is checked only
	// after a View has failed. Otherwise the loop stops at the first item that is not done.
	checkedAt := r.failuresShown.Load()
	items = slices.DeleteFunc(items, isDone)
	ended := err != nil || r.await(ctx, func() bool {
		if failuresShown := r.failuresShown.Load(); failuresShown != checkedAt {
			items, checkedAt = slices.DeleteFunc(items, isDone), failuresShown
		}
		for err == nil && len(items) > 0 && isDone(items[0]) {
			items = items[1:]
		}
		return err != nil || len(items) == 0
	})
	if !ended {
		items = slices.DeleteFunc(items, isDone)
	}
	return items, err
}

func (r *Registry) notifyProgress() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.progress != nil {
		close(r.progress)
		r.progress = nil
	}
}

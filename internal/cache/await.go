package cache

import (
	"context"
	"errors"
	"slices"
)

// Await calls done now, and again whenever a View may have synced, listed, failed or been
// closed. It returns true once done does, and false once ctx has ended.
func (r *Registry) Await(ctx context.Context, done func() bool) bool {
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

// AwaitEach waits until check has said of each item that it is done, or has failed for any, or
// ctx has ended. It returns the items that are not done.
func AwaitEach[T any](ctx context.Context, r *Registry, items []T, check func(T) (done bool, fatal error)) (pending []T, err error) {
	r.Await(ctx, func() bool {
		items = slices.DeleteFunc(items, func(item T) bool {
			done, fatal := check(item)
			err = errors.Join(err, fatal)
			return done
		})
		return err != nil || len(items) == 0
	})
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

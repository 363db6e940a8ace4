package run

import (
	"context"
	"errors"
	"reflect"
	"sync"
)

// A Runner works until its context ends.
type Runner = interface{ Run(context.Context) error }

// An Outcome is how some runners ended.
type Outcome struct {
	Err        error // their failures, in the order in which they happened
	Unfinished bool  // One failed after it was told to stop, so its work may go on.
}

// All runs the runners until ctx ends or one fails, and waits for them all. A runner
// that returns nil ends nothing, and one that only reports the end of its context has
// not failed.
func All(ctx context.Context, runners []Runner) Outcome {
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	var (
		wg         sync.WaitGroup
		mu         sync.Mutex
		failures   []error
		unfinished bool
	)
	for _, r := range runners {
		wg.Go(func() {
			err := r.Run(ctx)
			stopping := ctx.Err() != nil
			if stopping {
				err = withoutStop(ctx, err)
			}
			if err == nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			failures, unfinished = append(failures, err), unfinished || stopping
			stop()
		})
	}
	<-ctx.Done()
	wg.Wait()
	return Outcome{Err: errors.Join(failures...), Unfinished: unfinished}
}

// withoutStop returns what is left of err without the branches that only say that ctx
// has ended. errors.Is alone would let one such branch speak for a real failure that is
// joined to it.
func withoutStop(ctx context.Context, err error) error {
	if !errors.Is(err, ctx.Err()) && !errors.Is(err, context.Cause(ctx)) {
		return err
	}
	if reflect.DeepEqual(err, context.Cause(ctx)) { // What the cause wraps or joins is part of it.
		return nil
	}
	var left []error
	for _, branch := range Branches(err) {
		left = append(left, withoutStop(ctx, branch))
	}
	return errors.Join(left...)
}

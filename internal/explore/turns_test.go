package explore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestTurnsGoByRankThenByAgeThenByName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := &turns{arrived: make(chan struct{}, 1)}
		go func() { _ = turns.serve(t.Context()) }()

		var got []string // Only the goroutine whose turn it is touches it.
		var wg sync.WaitGroup
		take := func(rank rank, names ...string) {
			wg.Go(func() {
				for _, name := range names {
					turns.take(rank, name)
					got = append(got, name)
				}
			})
		}
		take(script, "script")
		take(controllerRequest, "b", "b again")
		take(controllerRequest, "a", "a again")
		take(watchEvent, "event")
		wg.Wait()
		if want := []string{"event", "a", "b", "a again", "b again", "script"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestTurnsThatLetNoTimePassAreEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns := &turns{arrived: make(chan struct{}, 1)}
		ctx, end := context.WithCancelCause(t.Context())
		go func() { end(turns.serve(ctx)) }()
		for ctx.Err() == nil {
			turns.take(controllerRequest, "get")
		}
		if err := context.Cause(ctx); !errors.Is(err, errSpinning) {
			t.Errorf("got %v, want %v", err, errSpinning)
		}
	})
}

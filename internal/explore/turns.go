package explore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"testing/synctest"
)

// A rank orders the goroutines that wait for a turn. The lowest goes first, so a cache lags only
// if a fault holds it, and the controller cannot write between two requests of a step.
type rank int

const (
	watchEvent rank = iota
	reply
	stepRequest
	backgroundRequest
	controllerRequest
	script
)

// maxTurnsAtOnce is how many turns may be taken while no time passes.
const maxTurnsAtOnce = 20_000

var errSpinning = errors.New("requests never end, and no time passes between them")

// turns takes the Go scheduler out of a run. A goroutine stops before each request, and before
// it is given a reply or an event. When all have stopped or are blocked, one may go on.
type turns struct {
	arrived chan struct{} // has a value if waiting may have grown

	mu      sync.Mutex
	off     bool // Nobody has to wait.
	given   int
	waiting []*turn
}

type turn struct {
	rank  rank
	since int // how many turns had been given when it was asked for
	name  string
	ready chan struct{}
}

// take waits for a turn, which costs no virtual time. Within a rank, turns go in the order of
// what caused them, and then by name.
func (t *turns) take(rank rank, name string) {
	t.mu.Lock()
	if t.off {
		t.mu.Unlock()
		return
	}
	mine := &turn{rank: rank, since: t.given, name: name, ready: make(chan struct{})}
	t.waiting = append(t.waiting, mine)
	t.mu.Unlock()

	select {
	case t.arrived <- struct{}{}:
	default:
	}
	<-mine.ready
}

// serve gives turns until ctx ends, or until they prove endless. Nobody waits after that.
func (t *turns) serve(ctx context.Context) error {
	defer t.turnOff()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-t.arrived:
		}
		// Time passes only while this goroutine waits above.
		for n := 0; ctx.Err() == nil && t.giveNext(); n++ {
			if n == maxTurnsAtOnce {
				return errSpinning
			}
		}
	}
}

// giveNext reports false if nobody was waiting.
func (t *turns) giveNext() bool {
	synctest.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.waiting) == 0 {
		return false
	}
	next := slices.MinFunc(t.waiting, func(a, b *turn) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.since, b.since), cmp.Compare(a.name, b.name))
	})
	t.waiting = slices.DeleteFunc(t.waiting, func(other *turn) bool { return other == next })
	t.given++
	close(next.ready)
	return true
}

func (t *turns) turnOff() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, waiter := range t.waiting {
		close(waiter.ready)
	}
	t.off, t.waiting = true, nil
}

// progress returns how many turns have been given, and whether anyone waits for one. It may
// be called from outside the bubble.
func (t *turns) progress() (given int, wanted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.given, len(t.waiting) > 0
}

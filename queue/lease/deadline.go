package lease

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reconq/reconq/queue"
)

// errTermOver wraps the cause of the runners' cancellation, so a runner that returns
// it has only stopped.
var errTermOver = fmt.Errorf("lease: the leader's term is over: %w", queue.ErrAbort)

// A deadline is the time at which a term ends unless it is renewed. It is safe for
// concurrent use.
type deadline struct {
	until atomic.Pointer[time.Time]
	over  atomic.Bool // It is never cleared.
	onEnd func()
}

// newDeadline returns a deadline that calls onEnd once, on the goroutine that ends the term. That goroutine
// may hold a queue's lock, so onEnd must not block.
func newDeadline(until time.Time, onEnd func()) *deadline {
	d := &deadline{onEnd: sync.OnceFunc(onEnd)}
	d.until.Store(&until)
	return d
}

// check returns nil while the term lasts. It reads the clock, because when a process wakes from a pause,
// other goroutines can run before the timer fires. By the time check returns an error, onEnd has returned.
func (d *deadline) check() error {
	if !d.over.Load() && time.Until(*d.until.Load()) > 0 {
		return nil
	}
	d.end()
	return errTermOver
}

// extend moves the deadline, unless it has passed.
func (d *deadline) extend(until time.Time) {
	err := d.check()
	if err == nil {
		d.until.Store(&until)
	}
}

// end ends the term now.
func (d *deadline) end() {
	d.over.Store(true)
	d.onEnd()
}

// enforce ends the term on time even if nobody calls check. It returns when the term or ctx ends.
func (d *deadline) enforce(ctx context.Context) {
	for ctx.Err() == nil {
		err := d.check()
		if err != nil {
			return
		}
		sleep(ctx, time.Until(*d.until.Load()))
	}
}

package listwatch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/probe"
)

// A Loop follows one collection. Set its exported fields, and call Run once.
type Loop struct {
	Conn   *api.Conn
	Target api.Target
	Query  api.Query // The Loop fills in its Resource.
	Sink   Sink
	Probe  *probe.Probe // may be nil

	// Recheck, unless it is nil, takes the place of a list's items. The Loop then asks the server only
	// for its latest version, and calls Recheck with that between BeginList and EndList.
	Recheck func(ctx context.Context, version string) error

	// These are shared with Relist and Reconnect.
	relist    atomic.Bool
	interrupt atomic.Pointer[context.CancelFunc]

	discovery *api.Discovery // the last that this Loop has asked for
	cursor    string         // where a watch resumes; empty if a list must come first
	lists     listHistory
	watches   watchHistory
	backoff   backoff
}

// A phase is what a Loop does next. The package's overview draws the ways between them.
type phase uint8

const (
	discovering phase = iota // Find the resource, and choose between a list and a resumed watch.
	streaming                // Read a list from the start of a watch.
	listing                  // Read a plain list.
	rechecking               // Call Recheck in place of a list.
	opening                  // Open a watch from the list that has just been read, and end that list.
	resuming                 // Open a watch from where the last one ended, and check for a restore.
	watching                 // Pass on the events of an open watch, until it ends.
	waiting                  // Report the failure, if there was one, and back off.
)

// A state is a phase, with what only that phase needs.
type state struct {
	phase   phase
	watch   *openWatch // while watching
	failure error      // while waiting; nil if the wait only paces the requests
}

// failed returns the state that follows a failure.
func failed(err error) state { return state{phase: waiting, failure: err} }

// step does the work of one state, and returns the next.
func (l *Loop) step(ctx context.Context, s state) state {
	switch s.phase {
	case discovering:
		return l.discover(ctx)
	case streaming:
		return l.stream(ctx)
	case listing:
		return l.list(ctx)
	case rechecking:
		return l.recheck(ctx)
	case opening:
		return l.openAfterList(ctx)
	case resuming:
		return l.resume(ctx)
	case watching:
		return l.follow(ctx, s.watch)
	default:
		return l.wait(ctx, s.failure)
	}
}

// Run lists and watches until ctx ends. The caller has counted the Loop in the Probe.
func (l *Loop) Run(ctx context.Context) {
	for ctx.Err() == nil {
		l.runUntilInterrupted(ctx)
	}
}

func (l *Loop) runUntilInterrupted(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.interrupt.Store(&cancel)
	if l.relist.Swap(false) {
		l.cursor, l.lists.needsLatest = "", true
	}
	// Two phases get their step even after an interruption: opening ends the list, and watching
	// closes the watch.
	for s := (state{phase: discovering}); ctx.Err() == nil || s.phase == opening || s.phase == watching; {
		s = l.step(ctx, s)
	}
}

// Relist makes the Loop list the latest state, at once. It may be called from any
// goroutine. The Sink may still be given what had been read before.
func (l *Loop) Relist() {
	l.relist.Store(true)
	l.Reconnect()
}

// Reconnect ends the request or the backoff in progress. A watch is resumed, after a
// check of the server's version. It may be called from any goroutine.
func (l *Loop) Reconnect() {
	if cancel := l.interrupt.Load(); cancel != nil {
		(*cancel)()
	}
}

func (l *Loop) discover(ctx context.Context) state {
	if err := l.resolve(ctx); err != nil {
		return failed(err)
	}
	if !time.Now().Before(l.lists.due) {
		l.cursor = ""
	}
	switch {
	case l.cursor != "" && !l.watches.isPolling():
		return state{phase: resuming}
	case l.Recheck != nil:
		return state{phase: rechecking}
	case l.mayStream():
		return state{phase: streaming}
	}
	return state{phase: listing}
}

// Package listwatch keeps a [Sink] told of one collection of objects: it lists,
// watches, resumes, backs off, and decides what counts as a failure.
//
// client-go's Reflector cannot serve for this. It decodes a list whole, retries some
// errors unreported in a sleep that cannot be cancelled, lists again after a watch
// that broke in its first second, and never notices one that has gone silent.
package listwatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/atomic"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/probe"
)

// A Sink takes what a Loop reads. Its methods are called one at a time, on the Loop's
// goroutine, and nothing more is read until they return. Objects' bytes are valid only
// during the call.
type Sink interface {
	// Resolved is given the resource before each list or watch. An error is a failure.
	Resolved(*api.Resource) error

	// BeginList starts a list, in place of any that has not ended. If latest is true, it
	// holds every write that has returned. Otherwise it is no older than Newest.
	BeginList(latest bool)
	Item(api.Raw) error
	EndList(version string)

	// Watching says that a watch is open, and that earlier failures are over.
	Watching()
	// Event returns the version of the object that was added, changed or deleted.
	Event(object api.Raw, deleted bool) (version string, err error)
	Bookmark(version string)

	// Failed says why the cache is not being kept current.
	Failed(error) Recovery

	// Newest returns the highest version that the Sink knows of, or "" if it has no
	// list or cannot compare versions.
	Newest() string
	// CheckRestore is given an earlier result of Newest, and the version that the
	// server has since called its latest. It reports whether the server has gone back.
	CheckRestore(newest, latest string) bool
}

// A Recovery is what a Sink needs after a failure.
type Recovery struct {
	Relist bool          // It has dropped its objects, or the list in progress.
	Within time.Duration // The next attempt must begin within this time, if it is positive.
}

// A Loop follows one collection. Set its exported fields, and call Run once.
type Loop struct {
	Conn   *api.Conn
	Target api.Target
	Query  api.Query // The Loop fills in its Resource.
	Sink   Sink
	Probe  *probe.Probe // may be nil

	// These are shared with Relist and Reconnect.
	relist    atomic.Bool
	interrupt atomic.Pointer[context.CancelFunc]

	discovery *api.Discovery // the last that this Loop has asked for
	cursor    string         // where a watch resumes; empty if a list must come first
	lists     listStrategy
	watches   watchHistory
	delay     time.Duration // of the last backoff
	backedOff bool          // There has been a backoff since the last round began.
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

// Run lists and watches until ctx ends. The caller has counted it in the Probe.
func (l *Loop) Run(ctx context.Context) {
	for ctx.Err() == nil {
		l.round(ctx)
	}
}

// round follows one watch to its end, with the list before it if that is needed, and
// then waits if it has to.
func (l *Loop) round(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.interrupt.Store(&cancel)
	if l.relist.Swap(false) {
		l.cursor, l.lists.needsLatest = "", true
	}

	retriesWatch := l.backedOff && l.cursor != ""
	l.backedOff = false

	err := l.resolve(ctx)
	if err == nil {
		err = l.listAndWatch(ctx)
	}
	if apierrors.IsNotFound(err) {
		err = l.explainNotFound(ctx)
	}
	switch {
	case err == nil || ctx.Err() != nil:
	case errors.Is(err, errTryAgain) && retriesWatch && l.cursor == "":
		// The watch has expired. The backoff before it serves for the list too.
	case errors.Is(err, errTryAgain):
		l.backOff(ctx, nil, Recovery{})
	default:
		l.fail(ctx, err)
	}
}

// errTryAgain ends a round that calls for a backoff, but is no failure.
var errTryAgain = errors.New("the round ended early")

// fail tells the Sink and waits. It reports whether the Sink still has what it had.
func (l *Loop) fail(ctx context.Context, err error) (intact bool) {
	recovery := l.Sink.Failed(err)
	if recovery.Relist {
		l.cursor = ""
	}
	l.backOff(ctx, err, recovery)
	return !recovery.Relist
}

// resolve finds the resource. Loops that wait for resources of one group version share
// their requests.
func (l *Loop) resolve(ctx context.Context) (err error) {
	if old := l.Query.Resource; old != nil && !old.IsBuiltIn() && l.watches.endedEarly {
		// Deleting a CRD ends its watches, and it may have returned with another scope.
		l.watches.endedEarly = false
		l.discovery = l.Conn.Discover(ctx, l.Target, nil) // If that fails, what is known stands.
	}
	var r *api.Resource
	r, l.discovery, err = l.Conn.Poll(ctx, l.Target, l.discovery)
	if err != nil {
		return err
	}
	for _, verb := range []string{"list", "watch"} {
		if !r.Allows(verb) {
			return api.Misusef("the server's discovery says that the resource has no %s", verb)
		}
	}
	if old := l.Query.Resource; old != nil && old.Namespaced != r.Namespaced {
		l.cursor = ""
	}
	l.Query.Resource = r
	return l.Sink.Resolved(r)
}

// explainNotFound asks discovery about a 404, which alone proves nothing: a gateway
// may have sent it. The result never wraps the 404.
func (l *Loop) explainNotFound(ctx context.Context) error {
	l.discovery = l.Conn.Discover(ctx, l.Target, nil)
	r, err := l.discovery.Find(l.Target)
	switch {
	case err != nil:
		return err
	case r.Namespaced != l.Query.Resource.Namespaced:
		return errTryAgain
	}
	return fmt.Errorf("the answer was 404, although discovery lists %s", r.Plural)
}

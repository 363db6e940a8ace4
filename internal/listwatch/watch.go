package listwatch

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/probe"
)

var (
	errNoWatchVerb = errors.New("the server's discovery says that the resource has no watch")
	errListIsDue   = errors.New("a list is due")
)

// An openWatch is a watch, with what is needed to judge it when it ends.
type openWatch struct {
	*api.Watch
	probe   *probe.Probe
	timeout time.Duration // after which the server should end the watch
	began   time.Time
	heard   bool // It has delivered an event or a bookmark.
	moved   bool // It has moved the cursor.
}

// longWatch spreads the timeouts of watches that began together.
func longWatch() time.Duration { return 5*time.Minute + rand.N(5*time.Minute) }

func watchOptions(version string, timeout time.Duration) metav1.ListOptions {
	return metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(timeout.Seconds()))}
}

// connect opens a watch. It hands the Loop's count in the Probe to the server, which counts an
// open watch until its reader waits for more. Closing the watch takes the count back.
func (l *Loop) connect(ctx context.Context, opts metav1.ListOptions) (*openWatch, error) {
	if !l.Query.Resource.Allows("watch") {
		return nil, errNoWatchVerb
	}
	began := time.Now() // A proxy may hold the headers back for all of the watch's life.
	w, err := l.Conn.Watch(ctx, l.Query, opts)
	if err != nil {
		return nil, err
	}
	l.Probe.End()
	return &openWatch{Watch: w, probe: l.Probe, timeout: time.Duration(*opts.TimeoutSeconds) * time.Second, began: began}, nil
}

func (w *openWatch) close() {
	w.probe.Begin()
	w.Close()
}

// open opens a watch from the cursor, in the phase opening or resuming.
func (l *Loop) open(ctx context.Context, during phase) state {
	timeout := longWatch()
	if l.watches.doubtful || l.watches.unchecked {
		timeout = steady // A short watch soon proves itself, and is soon followed by another check.
	}
	w, err := l.connect(ctx, watchOptions(l.cursor, timeout))
	switch {
	case err == nil:
		return state{phase: watching, watch: w}
	case ctx.Err() != nil:
		return failed(err)
	}
	return l.openFailed(err, during)
}

// openAfterList ends the list once its watch has opened or failed, so that a cache which has synced
// is already watching. It does not wait long for that, since a proxy may hold the headers back.
func (l *Loop) openAfterList(ctx context.Context) state {
	version := l.cursor
	endList := sync.OnceFunc(func() { l.Sink.EndList(version) })
	defer endList()
	defer time.AfterFunc(time.Second, endList).Stop()
	return l.open(ctx, opening)
}

func (l *Loop) resume(ctx context.Context) state {
	next := l.open(ctx, resuming)
	if next.phase != watching {
		return next
	}
	l.listSoonAfterOutage()
	restored, err := l.checkForRestore(ctx)
	// If the check has failed, the watch may still work. But a restored server may soon pass the
	// Sink's version, so the watch is replaced by short ones until a check succeeds.
	tooLong := err != nil && next.watch.timeout > steady
	l.watches.unchecked = err != nil
	if !restored && !tooLong {
		return next
	}
	next.watch.close()
	if restored {
		l.cursor = ""
		l.Sink.Restored()
	}
	return state{phase: waiting}
}

// follow passes on a watch's events until the watch ends, and closes it.
func (l *Loop) follow(ctx context.Context, w *openWatch) state {
	defer w.close()
	if !l.watches.doubtful {
		l.Sink.Watching()
	}
	for ctx.Err() == nil {
		if err := l.next(w); err != nil && ctx.Err() == nil {
			return l.watchEnded(w, err)
		}
		if w.moved || w.heard && time.Since(w.began) >= brief {
			l.watchWorks()
		}
	}
	return state{phase: discovering}
}

// next passes on one event, and moves the cursor to it.
func (l *Loop) next(w *openWatch) error {
	event, err := w.Next(w.timeout + api.TimeoutSlack)
	if err != nil {
		return err
	}
	version, err := l.deliver(event)
	if err != nil {
		return err
	}
	w.heard, w.moved = true, w.moved || version != l.cursor
	l.cursor = version
	if event.Type == watch.Bookmark && time.Now().After(l.lists.due) {
		return errListIsDue // A server that ignores the timeout would never end this watch.
	}
	return nil
}

func (l *Loop) deliver(event api.Event) (version string, err error) {
	if event.Type != watch.Bookmark {
		return l.Sink.Event(event.Object, event.Type == watch.Deleted)
	}
	m, err := event.Object.Metadata()
	if err != nil {
		return "", err
	}
	l.Sink.Bookmark(m.ResourceVersion)
	return m.ResourceVersion, nil
}

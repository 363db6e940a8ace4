package listwatch

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconq/reconq/internal/api"
)

const (
	// A watch that ends sooner than this, with nothing new, has closed at once. That
	// many of them in a row are a failure.
	brief, maxBrief = time.Second, 5
	// A watch that lasts this long resets the backoff.
	steady = 10 * time.Second
	// A watch is silent if nothing comes for its timeout and this much more.
	timeoutSlack = 30 * time.Second
	// The check of the server's version holds up a resumed watch for no longer than this.
	checkLimit = 10 * time.Second
)

var errClosesAtOnce = errors.New("watches keep ending as soon as they are opened")

// longWatch spreads the timeouts of watches that began together.
func longWatch() time.Duration { return 5*time.Minute + rand.N(5*time.Minute) }

// A watchHistory is what a Loop has learnt from its last watches.
type watchHistory struct {
	brief      int    // how many in a row closed at once
	silent     bool   // The last one outlived its timeout.
	endedEarly bool   // The last one ended well before its timeout.
	unchecked  bool   // The check for a restore has failed, for a reason that may pass.
	refusedAt  string // the version from which one could not be opened, until one can
}

// doubtful reports whether merely opening a watch has stopped being a sign of health.
func (h *watchHistory) doubtful() bool { return h.silent || h.brief >= maxBrief }

func watchOptions(version string, timeout time.Duration) metav1.ListOptions {
	return metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(timeout.Seconds()))}
}

// open hands the Loop's count in the Probe to the server, which counts an open watch
// until its reader waits for more. close takes it back.
func (l *Loop) open(ctx context.Context, opts metav1.ListOptions) (*api.Watch, error) {
	w, err := l.Conn.Watch(ctx, l.Query, opts)
	if err == nil {
		l.watches.refusedAt = ""
		l.Probe.End()
	}
	return w, err
}

func (l *Loop) close(w *api.Watch) {
	l.Probe.Begin()
	w.Close()
}

// checkWatchable tries a watch before a list, if the last could not be opened. A
// client that may list but not watch would otherwise list at every attempt.
func (l *Loop) checkWatchable(ctx context.Context) error {
	if l.watches.refusedAt == "" {
		return nil
	}
	w, err := l.open(ctx, watchOptions(l.watches.refusedAt, steady))
	switch {
	case err == nil:
		l.close(w)
	case !api.IsExpired(err):
		return err
	}
	return nil
}

// watch goes on from the cursor, which a list has just set unless resumed is true.
func (l *Loop) watch(ctx context.Context, resumed bool) error {
	timeout := longWatch()
	unchecked := l.watches.unchecked
	if l.watches.doubtful() || unchecked {
		timeout = steady // If this one ends on time the server works again, and the check is soon repeated.
	}
	w, err := l.open(ctx, watchOptions(l.cursor, timeout))
	if api.IsExpired(err) {
		return l.ended(err, 0, false)
	}
	if err != nil {
		l.watches.refusedAt = l.cursor
		return err
	}
	defer l.close(w)
	if resumed && (l.isRestored(ctx) || l.watches.unchecked && !unchecked) {
		return errTryAgain
	}
	return l.follow(ctx, w, timeout)
}

// isRestored checks that the server has reached the versions that the Sink has. One that
// was restored from a backup accepts a watch from its future, and then says nothing.
func (l *Loop) isRestored(ctx context.Context) bool {
	l.watches.unchecked = false
	newest := l.Sink.Newest()
	if newest == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, checkLimit)
	defer cancel()
	latest, err := l.Conn.CurrentVersion(ctx, l.Query)
	// If the check fails the watch may still work. But a restored server may soon pass the
	// Sink's version, after which nothing tells.
	l.watches.unchecked = err != nil && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err)
	return err == nil && l.Sink.CheckRestore(newest, latest)
}

// follow passes on a watch's events until it ends.
func (l *Loop) follow(ctx context.Context, w *api.Watch, timeout time.Duration) error {
	start, from := time.Now(), l.cursor
	doubtful := l.watches.doubtful()
	if !doubtful {
		l.Sink.Watching()
	}
	err := l.next(w, timeout)
	for ; err == nil && ctx.Err() == nil; err = l.next(w, timeout) {
		if doubtful && (l.cursor != from || time.Since(start) >= brief) {
			doubtful = false
			l.Sink.Watching()
		}
	}

	if ctx.Err() != nil {
		return ctx.Err()
	}
	age := time.Since(start)
	l.watches.endedEarly = age < timeout-brief
	if doubtful && age >= brief && errors.Is(err, io.EOF) {
		l.Sink.Watching()
	}
	return l.ended(err, age, l.cursor != from)
}

// next passes on one event, and moves the cursor to it.
func (l *Loop) next(w *api.Watch, timeout time.Duration) error {
	event, err := w.Next(timeout + timeoutSlack)
	if err != nil {
		return err
	}
	if event.Type != watch.Bookmark {
		version, err := l.Sink.Event(event.Object, event.Type == watch.Deleted)
		if err != nil {
			l.cursor = "" // Resuming would only bring the same event.
			return err
		}
		l.cursor = version
		return nil
	}
	m, err := event.Object.Metadata()
	if err != nil {
		return err
	}
	l.cursor = m.ResourceVersion
	l.Sink.Bookmark(l.cursor)
	return nil
}

// ended judges the end of a watch. It returns nil if the next may follow at once.
func (l *Loop) ended(cause error, age time.Duration, moved bool) error {
	h := &l.watches
	h.silent = errors.Is(cause, api.ErrSilent)
	h.brief++
	if moved || age >= brief {
		h.brief = 0
	}
	if age >= steady {
		l.delay = 0
	}
	switch {
	case api.IsExpired(cause):
		l.cursor = ""
	case !errors.Is(cause, io.EOF):
		return cause
	}
	switch {
	case h.brief >= maxBrief:
		return errClosesAtOnce
	case h.brief > 0 || l.cursor == "":
		return errTryAgain
	}
	return nil
}

package listwatch

import (
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconq/reconq/internal/api"
)

// This file decides what follows a watch that has ended, or could not be opened.

const (
	// A watch that ends sooner than this, with nothing new, has closed at once.
	brief = time.Second
	// A watch that lasts this long resets the backoff.
	steady = 10 * time.Second
	// After this many watches in a row that get nowhere, the Loop lists again.
	maxFruitless = 5
)

// ErrCannotWatch wraps the failure of a watch while the Loop makes do with lists. The Sink is
// then kept nearly current, by a list after each backoff.
var ErrCannotWatch = errors.New("listing again and again, because watches fail")

func cannotWatch(cause error) error { return fmt.Errorf("%w: %w", ErrCannotWatch, cause) }

var errClosesAtOnce = errors.New("watches keep ending as soon as they are opened")

// A watchHistory is what a Loop has learnt from its last watches.
type watchHistory struct {
	failures int // how many in a row could not be opened, closed at once or fell silent
	empty    int // how many in a row were ended early, with not even a bookmark

	doubtful   bool // Merely opening a watch has stopped being a sign of health.
	endedEarly bool // The last one ended well before its timeout.
	unchecked  bool // The last check for a restore failed.
}

// isPolling reports whether each watch is to be preceded by a list.
func (h *watchHistory) isPolling() bool { return h.failures >= maxFruitless }

// watchWorks notes that the open watch has proved itself.
func (l *Loop) watchWorks() {
	h := &l.watches
	if h.doubtful {
		l.Sink.Watching()
	}
	h.failures, h.doubtful = 0, false
}

func (l *Loop) openFailed(err error, during phase) state {
	h := &l.watches
	isRefused := apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) || errors.Is(err, errNoWatchVerb)
	switch {
	case isUnreachable(err):
		return failed(err)
	case isRefused && during == resuming:
		l.cursor = "" // A list will tell whether only the watch is refused.
		return failed(err)
	case isRefused:
		h.failures = maxFruitless
	default:
		h.failures++
		h.doubtful = h.doubtful || errors.Is(err, api.ErrSilent)
	}
	return l.afterWatch(err)
}

func (l *Loop) watchEnded(w *openWatch, cause error) state {
	h, age := &l.watches, time.Since(w.began)
	if age >= steady {
		l.backoff.last = 0
	}
	isSilent, isEOF := errors.Is(cause, api.ErrSilent), errors.Is(cause, io.EOF)
	h.endedEarly = age < w.timeout-brief
	switch {
	case errors.Is(cause, errListIsDue):
		return state{phase: discovering}
	case apierrors.IsTooManyRequests(cause):
		return failed(cause)
	case isSilent || !w.moved && age < brief:
		h.failures++
		h.doubtful = h.doubtful || isSilent || h.isPolling()
	case isEOF:
		l.watchWorks()
		return l.watchClosed(w)
	default:
		h.failures = 0
	}
	if !isSilent && !isEOF {
		l.cursor = "" // Resuming might only bring the same error event, or the same nonsense.
	}
	return l.afterWatch(cause)
}

// watchClosed follows a watch that lasted or moved, and then ended with no error. A proxy that
// swallows a watch's events looks just like one that cuts idle connections, so only a list can
// tell whether a run of empty watches has missed anything.
func (l *Loop) watchClosed(w *openWatch) state {
	h := &l.watches
	h.empty++
	if w.heard || !h.endedEarly {
		h.empty = 0
	}
	if h.empty == maxFruitless {
		h.empty, l.cursor = 0, ""
	}
	l.backoff.recent = false
	if l.cursor == "" {
		return state{phase: waiting}
	}
	return state{phase: discovering}
}

// afterWatch follows a watch that has failed, expired or closed at once.
func (l *Loop) afterWatch(cause error) state {
	isExpired, isEOF := api.IsExpired(cause), errors.Is(cause, io.EOF)
	if isExpired {
		l.cursor = ""
	}
	switch {
	case l.watches.isPolling():
		if isEOF {
			cause = errClosesAtOnce
		}
		return failed(cannotWatch(cause))
	case isExpired && l.backoff.recent:
		return state{phase: discovering} // The backoff before this watch serves for the list too.
	case isExpired, isEOF:
		return state{phase: waiting}
	}
	return failed(cause)
}

package listwatch

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/reconq/reconq/internal/api"
)

const (
	firstDelay = 200 * time.Millisecond
	cheapDelay = 5 * time.Second  // the longest after a failure that costs the server little
	longDelay  = 30 * time.Second // the longest after any other
	jitter     = 0.2
)

// A backoff paces a Loop's attempts. The zero value is that of a healthy Loop.
type backoff struct {
	last   time.Duration // the last delay, before jitter
	recent bool          // Nothing but a resumed watch has been tried since that delay.
}

// next returns twice the last delay, within the limit for the failure, which may be nil.
func (b *backoff) next(failure error) time.Duration {
	limit := longDelay
	isCheap := errors.Is(failure, api.ErrNotServed) || apierrors.IsForbidden(failure) || utilnet.IsConnectionRefused(failure)
	if isCheap && !errors.Is(failure, ErrCannotWatch) { // After ErrCannotWatch, each attempt is a whole list.
		limit = cheapDelay
	}
	b.last, b.recent = min(max(2*b.last, firstDelay), limit), true
	delay := wait.Jitter(b.last, jitter)
	if seconds, ok := apierrors.SuggestsClientDelay(failure); ok {
		delay = max(delay, min(time.Duration(seconds)*time.Second, longDelay))
	}
	return delay
}

func (l *Loop) wait(ctx context.Context, failure error) state {
	if apierrors.IsNotFound(failure) {
		polling := errors.Is(failure, ErrCannotWatch)
		failure = l.explainNotFound(ctx)
		if polling && failure != nil && !errors.Is(failure, api.ErrNotServed) {
			failure = cannotWatch(failure)
		}
	}
	if ctx.Err() != nil {
		return state{phase: discovering}
	}
	if failure != nil && !errors.Is(failure, ErrCannotWatch) && !apierrors.IsTooManyRequests(failure) {
		l.lists.hadOutage = true
		if l.watches.isPolling() {
			l.watches.failures = 0 // The list has failed too, so the watch may resume after the outage.
		}
	}
	l.backOff(ctx, failure)
	return state{phase: discovering}
}

// backOff tells the Sink of the failure, unless that is nil, and sleeps. It reports whether
// the Sink still has its objects and the list in progress.
func (l *Loop) backOff(ctx context.Context, failure error) (intact bool) {
	var recovery Recovery
	if failure != nil {
		recovery = l.Sink.Failed(failure)
	}
	if recovery.Relist {
		l.cursor = ""
	}
	delay := l.backoff.next(failure)
	if recovery.Within > 0 {
		delay = min(delay, recovery.Within)
	}
	l.Probe.Sleep(ctx, delay)
	return !recovery.Relist
}

// isUnreachable reports whether the server is down or too busy to look at a request. Such a
// failure says nothing about the request, and another kind of request would fare no better.
func isUnreachable(err error) bool {
	return apierrors.IsTooManyRequests(err) || utilnet.IsConnectionRefused(err)
}

package queue

import (
	"cmp"
	"fmt"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconq/reconq/internal/run"
)

// Permanent marks err as a failure that retrying cannot mend. The queue gives up
// on the key until it is next added. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

// RetryAfter marks err as a failure to retry after d, instead of after the backoff.
// It counts as an attempt, and the retry spends the retry budget. A new Add still
// runs the key at once. A d that is not positive means the backoff. RetryAfter(nil, d)
// is nil: to run again after a success, use [RequeueAfter].
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &retryError{err, d}
}

// RequeueAfter says that the run succeeded and that the key should run again after
// d, unless it runs sooner. If d is not positive it runs again at once, and is slowed
// like any loop if that goes on. The result is not nil, so code between it and the queue
// must pass it on, and can tell it from a failure with [Failed].
func RequeueAfter(d time.Duration) error {
	return requeueError(max(d, 0))
}

// Failed reports whether a reconciler's result is a failure. It is false for nil, for a
// [RequeueAfter] and for a [Waiting], also when those are wrapped or joined.
func Failed(err error) bool {
	var v verdict
	v.add(err)
	return v.failures > 0
}

// IsPermanent reports whether a reconciler's result is a failure that the queue does not retry. That is
// so if each failure that it wraps or joins is marked [Permanent].
func IsPermanent(err error) bool {
	var v verdict
	v.add(err)
	return v.failures > 0 && v.permanent == v.failures
}

type permanentError struct{ error }

func (e *permanentError) Unwrap() error { return e.error }

type retryError struct {
	error
	after time.Duration
}

func (e *retryError) Unwrap() error { return e.error }

type requeueError time.Duration

func (e requeueError) Error() string { return fmt.Sprintf("requeue after %v", time.Duration(e)) }

const noDelay = time.Duration(math.MaxInt64)

// A verdict is what the branches of a reconciler's error ask for, together.
type verdict struct {
	failures   int
	permanent  int           // how many of the failures are permanent
	conflicts  int           // how many of the failures are conflicts
	uncounted  int           // how many of the failures cost no attempt
	backoff    bool          // A branch names no positive delay.
	again      bool          // A branch is a RequeueAfter that is not positive.
	delay      time.Duration // the shortest positive delay, or noDelay
	waitReason string        // of the first branch that is a Waiting
}

func (v *verdict) askFor(delay time.Duration) {
	if delay > 0 {
		v.delay = min(v.delay, delay)
	} else {
		v.backoff = true
	}
}

// add counts err's branches. On each branch, the outermost mark decides.
func (v *verdict) add(err error) {
	switch e := err.(type) { //nolint:errorlint // This is the unwrapping.
	case nil:
		return
	case requeueError:
		v.askFor(time.Duration(e))
		v.again = v.again || e == 0
		return
	case *run.WaitingError:
		v.waitReason = cmp.Or(v.waitReason, e.Reason)
		return
	case *run.UncountedError:
		v.uncounted++
		v.backoff = true
	case *permanentError:
		v.permanent++
	case *retryError:
		v.askFor(e.after)
	default:
		branches := run.Branches(err)
		for _, branch := range branches {
			v.add(branch)
		}
		if len(branches) > 0 {
			return
		}
		v.backoff = true
	}
	v.failures++
	if apierrors.IsConflict(err) {
		v.conflicts++
	}
}

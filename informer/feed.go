package informer

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/event"
)

const (
	firstDelay = 200 * time.Millisecond
	cheapDelay = 5 * time.Second  // the longest after a failure that costs the server little
	longDelay  = 30 * time.Second // the longest after any other
	steady     = 10 * time.Second // a watch that lasts this long resets the delay

	patience    = 30 * time.Second // how long a required informer may fail before its first sync
	revocation  = 5 * time.Second  // a restarting server forbids everything for a moment
	logInterval = time.Minute      // between lines about one outage
)

// Optional lets the resource be missing or forbidden. Such an informer does not
// hold up Run once it has failed, and its reads are ErrUnavailable meanwhile. It
// follows the resource as it comes and goes, with the same handlers and indexes,
// and logs only other failures at the default verbosity. It asks about every 5
// seconds, and needs no right to read CRDs.
//
// When the resource goes, or has been forbidden for 5 seconds, handlers get a
// delete for each object, with the reason Unavailable.
func Optional() Option {
	return func(o *options) { o.optional = true }
}

// A feed keeps one namespace's objects, or the whole cluster's, up to date.
type feed[T Object] struct {
	*source[T]
	namespace string

	// Guarded by source.mu.
	store[T]
	closed       bool
	stop         context.CancelFunc      // ends run
	abort        context.CancelCauseFunc // ends the current attempt
	err          error
	hopeless     bool
	failingSince time.Time
	healthySince time.Time
	loggedAt     time.Time
	delay        time.Duration
}

func newFeed[T Object](s *source[T], namespace string) *feed[T] {
	return &feed[T]{source: s, namespace: namespace}
}

func (f *feed[T]) describe() string {
	if f.namespace == "" {
		return f.name.Load()
	}
	return f.name.Load() + " in namespace " + f.namespace
}

// close stops the feed. The caller holds source.mu.
func (f *feed[T]) close() {
	if f.closed = true; f.stop != nil {
		f.stop()
	}
}

// change calls do under source.mu, unless the feed is closed.
func (f *feed[T]) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.closed {
		do()
	}
}

func (f *feed[T]) run(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	open := false
	f.change(func() { open, f.stop = true, stop })
	for open && ctx.Err() == nil {
		if err := f.attempt(ctx); ctx.Err() == nil {
			f.fail(ctx, err)
			f.backOff(ctx)
		}
	}
}

// fail records why a list or watch ended. It reports whether the cache was
// dropped, as it is when keeping it would show objects that may be long gone.
func (f *feed[T]) fail(ctx context.Context, err error) (dropped bool) {
	if err == nil || isExpired(err) {
		return false // routine: a relist mends it
	}
	f.failures.Inc()
	f.change(func() {
		now, forbidden := time.Now(), apierrors.IsForbidden(err)
		if f.err == nil || f.ready && forbidden && !apierrors.IsForbidden(f.err) {
			f.failingSince = now
		}
		f.err = err
		failing := now.Sub(f.failingSince)
		f.hopeless = isMisuse(err) || !f.optional && !f.ready && failing >= patience

		absent := errors.Is(err, ErrNotServed)
		if logger := klog.FromContext(ctx); f.optional && (absent || forbidden) {
			logger.V(4).Info("Optional resource is unavailable", "resource", f.describe(), "cause", err)
		} else if now.Sub(f.loggedAt) >= logInterval {
			f.loggedAt = now
			logger.Error(err, "Cannot list or watch, and will keep trying", "resource", f.describe())
		}

		var changes []change[T]
		if dropped = f.ready && (absent || f.optional && forbidden && failing >= revocation); dropped {
			changes = f.empty(event.Unavailable)
		}
		f.publish(changes, f.health())
	})
	return dropped
}

// succeed records that the cache is full and a watch is open, and publishes that
// with the changes that led to it. The caller holds source.mu.
func (f *feed[T]) succeed(ctx context.Context, changes []change[T]) {
	if !f.loggedAt.IsZero() {
		klog.FromContext(ctx).Info("Watching again", "resource", f.describe())
	}
	f.err, f.hopeless, f.loggedAt, f.healthySince = nil, false, time.Time{}, time.Now()
	f.publish(changes, f.health())
}

func (f *feed[T]) backOff(ctx context.Context) {
	var delay time.Duration
	f.change(func() {
		if !f.healthySince.IsZero() && time.Since(f.healthySince) >= steady {
			f.delay = 0
		}
		f.healthySince = time.Time{}
		limit := longDelay
		if errors.Is(f.err, ErrNotServed) || apierrors.IsForbidden(f.err) || utilnet.IsConnectionRefused(f.err) {
			limit = cheapDelay
		}
		f.delay = min(max(2*f.delay, firstDelay), limit)
		delay = wait.Jitter(f.delay, 0.2)
		if seconds, ok := apierrors.SuggestsClientDelay(f.err); ok {
			delay = max(delay, min(time.Duration(seconds)*time.Second, longDelay))
		}
		if left := patience - time.Since(f.failingSince); f.err != nil && !f.ready && left > 0 {
			delay = min(delay, left) // so that Run hears on time
		}
	})
	f.client.probe.Sleep(ctx, delay)
}

// isExpired reports whether the server cannot go on from the version asked for.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, "ResourceVersionTooLarge")
}

package lease

import (
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

// lead serves one term: until ctx ends, a runner or the refresh fails, or the Lease is
// lost. It returns the runners' errors.
func (l *Leader) lead(ctx context.Context, won win) error {
	log := klog.FromContext(ctx).WithValues("lease", l.Lease())
	log.Info("Successfully acquired lease")

	aborted := make(chan struct{})
	work, cancelWork := context.WithCancelCause(run.WithAbort(ctx, aborted))
	abort := sync.OnceFunc(func() {
		cancelWork(queue.ErrAbort)
		close(aborted)
	})
	// Renewals outlive ctx, so that they go on while the runners finish.
	renewals, stopRenewals := context.WithCancel(context.WithoutCancel(ctx))
	term := newDeadline(won.sent.Add(l.config.holdsFor()), func() {
		abort()
		stopRenewals()
	})
	l.term.Store(term)

	var background sync.WaitGroup
	background.Go(func() { term.enforce(renewals) })
	background.Go(func() {
		l.keepRenewing(renewals, term, won.sent)
		if term.over.Load() {
			l.setback = setback{at: time.Now()}
			log.Info("Lost leadership; aborting the work in hand")
		}
	})
	background.Go(func() {
		select {
		case <-run.Aborted(ctx): // This Leader is a runner of another, which has lost.
			abort()
		case <-renewals.Done():
		}
	})

	outcome, refreshErr := l.work(run.WithDeadlineCheck(work, term.check), won)
	stopRenewals()
	background.Wait()
	lost := term.check() != nil
	term.end()
	l.term.Store(nil)

	if refreshErr != nil {
		log.Error(refreshErr, "Could not bring the caches up to date; giving up the Lease")
	}
	if lost || outcome.Unfinished {
		l.lock.claimed = false // The Lease is left to expire.
	}
	l.release(ctx)
	if refreshErr != nil {
		l.setback = setback{at: time.Now()}
	}
	return outcome.Err
}

// work refreshes the caches, and then runs the runners. Its error is that of a refresh
// that failed by itself, and not because ctx ended.
func (l *Leader) work(ctx context.Context, won win) (run.Outcome, error) {
	var refreshErr error
	if !won.first {
		refreshErr = run.Refresh(ctx)
	}
	over := run.DeadlineCheck(ctx)() != nil
	switch {
	case over, ctx.Err() != nil:
		return run.Outcome{}, nil
	case refreshErr != nil:
		return run.Outcome{}, refreshErr
	default:
		return run.All(ctx, l.runners), nil
	}
}

// release gives up the Lease if this replica may hold it, even after ctx has ended.
func (l *Leader) release(ctx context.Context) {
	err := l.lock.release(context.WithoutCancel(ctx))
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not release the Lease; it will expire", "lease", l.Lease())
	}
}

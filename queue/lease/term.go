package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

// term stands for election once and, if elected, leads until ctx ends, a runner
// fails or the Lease is lost.
//
// The elector's ReleaseOnCancel is not used. It releases without waiting for the
// work, delays the news of a lost Lease while it tries, and can blank a
// successor's Lease.
func (l *Leader) term(ctx context.Context) error {
	// The election outlives ctx, so that renewals go on while the runners finish.
	election, endElection := context.WithCancel(context.WithoutCancel(ctx))
	defer endElection()

	lock := newLock(l, endElection)
	elected := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name:          l.config.Name,
		Lock:          lock,
		LeaseDuration: l.config.LeaseDuration,
		RenewDeadline: l.config.RenewDeadline,
		RetryPeriod:   l.config.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: endElection,
		},
	})
	if err != nil {
		return fmt.Errorf("lease %s: %w", l.Lease(), err)
	}
	var electing sync.WaitGroup
	electing.Go(func() { elector.Run(election) })

	var work outcome
	select {
	case <-elected:
		work = l.lead(ctx, election.Done())
	case <-election.Done():
	case <-ctx.Done():
	}
	lost := election.Err() != nil
	endElection()
	electing.Wait()
	lock.close()

	if !lost && !work.unfinished {
		if err := lock.release(context.WithoutCancel(ctx)); err != nil {
			klog.FromContext(ctx).Error(err, "Could not release the Lease; it will expire", "lease", l.Lease())
		}
	}
	return work.err
}

// lead runs the runners, and aborts them if lost is closed first.
func (l *Leader) lead(ctx context.Context, lost <-chan struct{}) outcome {
	abort := make(chan struct{})
	work, cancel := context.WithCancelCause(run.WithAbort(ctx, abort))
	defer cancel(nil)

	l.leading.Store(true)
	done := make(chan outcome)
	go func() { done <- runAll(work, l.runners) }()

	select {
	case result := <-done:
		l.leading.Store(false)
		return result
	case <-lost:
	case <-run.Aborted(ctx): // this Leader is a runner of another, which has lost
	}
	l.leading.Store(false)
	cancel(queue.ErrAbort)
	close(abort)
	klog.FromContext(ctx).Info("Lost leadership; aborting the work in hand", "lease", l.Lease())
	return <-done
}

// An outcome is how a term's runners ended.
type outcome struct {
	err        error
	unfinished bool // one failed after it was told to stop, so its work may go on
}

// runAll runs the runners until ctx ends or one fails, and waits for them all.
func runAll(ctx context.Context, runners []Runner) outcome {
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	var (
		wg     sync.WaitGroup
		mu     sync.Mutex
		result outcome
	)
	for _, r := range runners {
		wg.Go(func() {
			err := r.Run(ctx)
			stopping := ctx.Err() != nil
			if err == nil || stopping && run.Stopped(ctx, err) {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			result = outcome{errors.Join(result.err, err), result.unfinished || stopping}
			stop()
		})
	}
	<-ctx.Done()
	wg.Wait()
	return result
}

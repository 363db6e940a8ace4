package lease

import (
	"context"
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

	var work run.Outcome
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

	if !lost && !work.Unfinished {
		if err := lock.release(context.WithoutCancel(ctx)); err != nil {
			klog.FromContext(ctx).Error(err, "Could not release the Lease; it will expire", "lease", l.Lease())
		}
	}
	return work.Err
}

// lead runs the runners, and aborts them if lost is closed first.
func (l *Leader) lead(ctx context.Context, lost <-chan struct{}) run.Outcome {
	abort := make(chan struct{})
	work, cancel := context.WithCancelCause(run.WithAbort(ctx, abort))
	defer cancel(nil)

	l.leading.Store(true)
	done := make(chan run.Outcome)
	go func() { done <- run.All(work, l.runners) }()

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

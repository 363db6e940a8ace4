package lease

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// dryRunPeriod is how often a standby that may write makes sure that it still may.
const dryRunPeriod = time.Minute

// A win is a claim that succeeded.
type win struct {
	sent  time.Time
	first bool // It created the first Lease that this replica knows of.
}

// A standby is a replica from when it stands for election until it wins.
type standby struct {
	leader     *Leader
	nextDryRun time.Time
	clashBegan time.Time // It is zero unless the holder has another scope.
}

// stand returns once this replica has won the Lease, or with no win once ctx has ended. It fails if
// the Lease is another deployment's.
func (l *Leader) stand(ctx context.Context) (*win, error) {
	klog.FromContext(ctx).Info("Attempting to acquire leader lease", "lease", l.Lease(), "identity", l.config.Identity)
	s := &standby{leader: l}
	for ctx.Err() == nil {
		began := time.Now()
		switch {
		case l.lock.read(ctx) != nil:
		case time.Now().Before(s.claimAt()):
			s.checkRights(ctx)
			if err := s.checkScope(ctx); err != nil {
				return nil, err
			}
		default:
			if won := s.claim(ctx); won != nil {
				return won, nil
			}
		}
		sleep(ctx, s.untilNextLook(began))
	}
	return nil, nil
}

// claim claims a Lease that is free. It returns nil unless it wins.
func (s *standby) claim(ctx context.Context) *win {
	l := s.leader
	first := !l.lock.seen.existed
	sent, err := l.lock.claim(ctx)
	if err == nil {
		return &win{sent: sent, first: first}
	}
	if mayHaveLanded(err) && ctx.Err() == nil {
		l.setback = setback{at: time.Now()}
		klog.FromContext(ctx).Info("A claim may have landed unanswered; holding back", "lease", l.Lease())
	}
	return nil
}

// claimAt returns the time from which this replica may claim the Lease, provided that the Lease does not
// change.
func (s *standby) claimAt() time.Time {
	l := s.leader
	freeAt := l.lock.seen.freeAt(l.config.LeaseDuration)
	switch {
	case l.setback.recent(l.config):
		return l.setback.claimAt(l.config, freeAt)
	case l.lock.namesUs(): // A replica with a fixed identity has been restarted.
		return l.lock.seen.since
	default:
		return freeAt
	}
}

// checkRights makes a dry run if a dry run is due. After a failure, the next dry run is due at the next look
// at the Lease.
func (s *standby) checkRights(ctx context.Context) {
	l := s.leader
	now := time.Now()
	silent := now.Before(l.setback.silentUntil(l.config))
	if silent || l.lock.seen.lease == nil || now.Before(s.nextDryRun) {
		return
	}
	err := l.lock.dryRun(ctx)
	if err == nil {
		s.nextDryRun = now.Add(dryRunPeriod)
	}
}

// untilNextLook returns a random wait, cut short if the Lease can be claimed sooner. The wait is not cut
// short for a Lease that was already free when the last look began.
func (s *standby) untilNextLook(lastLook time.Time) time.Duration {
	d := wait.Jitter(s.leader.config.RetryPeriod, jitterFactor)
	if at := s.claimAt(); at.After(lastLook) {
		return min(d, time.Until(at))
	}
	return d
}

// sleep returns after d, or sooner if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

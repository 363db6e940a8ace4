package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// A standby's watches may have yet to bring the last leader's writes, so a new leader must list again before
// it acts. A manager starts all its runnables at once when it is elected, and has no hook before that. So the
// bridge gives the manager a lock that reports the win only when the cache is up to date.

// These are controller-runtime's defaults, which it does not export.
const (
	defaultRenewDeadline    = 10 * time.Second
	defaultRetryPeriod      = 2 * time.Second
	defaultCacheSyncTimeout = 2 * time.Minute
)

// newElectedManager is manager.New for options that ask for an election, and whose cache is the bridge's.
func newElectedManager(cfg *rest.Config, o manager.Options) (manager.Manager, error) {
	lock := &refreshingLock{
		Interface:       o.LeaderElectionResourceLockInterface,
		releaseOnCancel: o.LeaderElectionReleaseOnCancel,
		renewDeadline:   *cmp.Or(o.RenewDeadline, new(defaultRenewDeadline)),
		retryPeriod:     *cmp.Or(o.RetryPeriod, new(defaultRetryPeriod)),
		syncTimeout:     cmp.Or(o.Controller.CacheSyncTimeout, defaultCacheSyncTimeout),
	}
	var lease *resourcelock.LeaseLock // is set if the lock is made here
	lockConfig := cmp.Or(o.LeaderElectionConfig, cfg)
	if lock.Interface == nil {
		var err error
		lock.Interface, err = leaderelection.NewResourceLock(rest.CopyConfig(lockConfig), withSilentRecorders(nil), leaderelection.Options{
			LeaderElection:             true,
			LeaderElectionResourceLock: o.LeaderElectionResourceLock,
			LeaderElectionNamespace:    o.LeaderElectionNamespace,
			LeaderElectionID:           o.LeaderElectionID,
			RenewDeadline:              lock.renewDeadline,
			LeaderLabels:               o.LeaderElectionLabels,
		})
		if err != nil {
			return nil, err
		}
		lease, _ = lock.Interface.(*resourcelock.LeaseLock)
	}
	o.LeaderElectionResourceLockInterface = lock
	mgr, err := manager.New(cfg, o)
	if err != nil {
		return nil, err
	}
	lock.cache = mgr.GetCache().(*informerCache)
	if lease != nil && lockConfig.Host == cfg.Host { // The manager's recorders reach only its own cluster.
		lease.LockConfig.EventRecorder = mgr.GetEventRecorderFor(lease.Identity())
	}
	return mgr, nil
}

// A refreshingLock is a lock whose winning write returns only once the cache has listed again. client-go's
// elector calls it from one goroutine, and puts no time limit on that write.
type refreshingLock struct {
	resourcelock.Interface
	cache                                   *informerCache
	retryPeriod, renewDeadline, syncTimeout time.Duration
	releaseOnCancel                         bool
	elected                                 bool // A manager is elected at most once.
}

func (l *refreshingLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if err := l.Interface.Create(ctx, record); err != nil {
		return err
	}
	return l.finishAcquiring(ctx, record)
}

func (l *refreshingLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if err := l.Interface.Update(ctx, record); err != nil || l.elected {
		return err
	}
	return l.finishAcquiring(ctx, record)
}

// finishAcquiring follows the write that has won the lock. After an error the elector does not know that it holds
// the lock, and so would not release it at a stop. finishAcquiring then does that for the elector.
func (l *refreshingLock) finishAcquiring(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.refresh(ctx, record)
	l.elected = err == nil
	if err != nil && l.releaseOnCancel {
		return errors.Join(err, l.release(ctx))
	}
	return err
}

// release empties the lock's holder, unless another replica has taken the lock. It works after ctx has ended.
func (l *refreshingLock) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.renewDeadline)
	defer cancel()
	record, _, err := l.Get(ctx)
	if err != nil || record.HolderIdentity != l.Identity() {
		return err
	}
	record.HolderIdentity, record.LeaseDurationSeconds = "", 1
	return l.Interface.Update(ctx, *record)
}

// refresh brings the cache up to date, and meanwhile renews the record that has won. After an error the elector
// competes again.
func (l *refreshingLock) refresh(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	refreshed := make(chan error, 1)
	go func() { refreshed <- l.cache.client.Refresh(ctx) }()

	for start, done := time.Now(), false; !done; {
		var err error
		select {
		case err = <-refreshed:
			done = true
		case <-time.After(l.retryPeriod):
			if time.Since(start) >= l.syncTimeout { // A list that is only slow has no limit.
				err = l.cache.firstFailure()
			}
		}
		if err != nil {
			// The manager ends, as when a controller's cache does not sync, so that another replica can lead.
			err = fmt.Errorf("bridge: could not bring the cache up to date after winning the election: %w", err)
			if ctx.Err() == nil {
				l.cache.fail(err)
			}
			return err
		}
		// The last renewal proves that the lock is still held, even if the process was paused.
		record.RenewTime = metav1.Now()
		if err := l.Interface.Update(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

// firstFailure returns the error of a watch that is failing, or nil.
func (c *informerCache) firstFailure() error {
	for _, i := range c.all() {
		for _, w := range i.watches {
			if err := w.Err(); err != nil {
				return err
			}
		}
	}
	return nil
}

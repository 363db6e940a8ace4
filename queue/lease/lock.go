package lease

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
)

type record = resourcelock.LeaderElectionRecord

// A lock is the Lease as one term's elector reads and writes it. It reports a
// loss sooner than the elector, which goes on until its deadline after it has
// seen another holder, and counts that deadline from a renewal's reply, although
// a standby may have seen the renewal long before.
//
// Only the elector uses a lock while it runs.
type lock struct {
	resourcelock.LeaseLock
	leader *Leader
	lose   func()

	claimed bool        // a write was sent, so the Lease may name this replica
	expiry  *time.Timer // calls lose; nil until a write succeeds
}

func newLock(l *Leader, lose func()) *lock {
	return &lock{
		LeaseLock: resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: l.config.Namespace, Name: l.config.Name},
			Client:     l.leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: l.config.Identity},
		},
		leader: l,
		lose:   lose,
	}
}

func (k *lock) Get(ctx context.Context) (*record, []byte, error) {
	r, raw, err := k.LeaseLock.Get(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil, err // the elector creates it
	}
	k.report(err)
	if err != nil {
		return nil, nil, err
	}
	if k.expiry != nil && r.HolderIdentity != k.Identity() {
		k.lose()
	}
	// A standby notices renewals by comparing raw, whose times are in whole
	// seconds. Without the fraction it could take over up to a second early.
	return r, r.RenewTime.AppendFormat(raw, time.RFC3339Nano), nil
}

func (k *lock) Create(ctx context.Context, r record) error {
	return k.claim(ctx, r, k.LeaseLock.Create)
}

func (k *lock) Update(ctx context.Context, r record) error {
	return k.claim(ctx, r, k.LeaseLock.Update)
}

// claim takes or renews the Lease, for a time counted from before the request.
func (k *lock) claim(ctx context.Context, r record, write func(context.Context, record) error) error {
	until := time.Now().Add(k.leader.config.RetryPeriod + k.leader.config.RenewDeadline)
	k.claimed = true
	err := write(ctx, r)
	k.report(err)
	if err != nil {
		return err
	}
	k.close()
	k.expiry = time.AfterFunc(time.Until(until), k.lose)
	return nil
}

// report sets what Leader.Err returns.
func (k *lock) report(err error) {
	switch {
	case errors.Is(err, context.Canceled): // the term ended; the server is not at fault
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		k.leader.err.Store(nil)
	default:
		k.leader.err.Store(err)
	}
}

// close stops the expiry timer.
func (k *lock) close() {
	if k.expiry != nil {
		k.expiry.Stop()
	}
}

// release gives up the Lease if it still names this replica. The write is
// conditional on the version just read, so it cannot touch a successor's.
func (k *lock) release(ctx context.Context) error {
	if !k.claimed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, k.leader.config.requestTimeout())
	defer cancel()

	// A renewal that was cancelled in flight may still land, and conflict.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		r, _, err := k.LeaseLock.Get(ctx)
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		case r.HolderIdentity != k.Identity():
			return nil
		}
		r.HolderIdentity, r.LeaseDurationSeconds, r.RenewTime = "", 1, metav1.Now()
		return k.LeaseLock.Update(ctx, *r)
	})
}

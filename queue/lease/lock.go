package lease

import (
	"context"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// A lock reads and writes the Lease, in the format of client-go's elector. Every
// write is conditional on the Lease that was last seen. It is not safe for concurrent
// use.
//
// client-go's elector is not used, because that elector counts its deadline from a renewal's reply, can send
// the same renewTime twice, and creates a deleted Lease again at once.
type lock struct {
	config Config
	client rest.Interface
	access *access

	seen    sighting
	claimed bool      // A write may have put this replica's name in the Lease.
	stamped time.Time // It is the last renewTime that was sent.
}

// namesUs reports whether the Lease named this replica when it was last seen.
func (k *lock) namesUs() bool { return k.seen.holder() == k.config.Identity }

// read looks at the Lease. Finding none is no error.
func (k *lock) read(ctx context.Context) error {
	lease, err := send(ctx, k.request(http.MethodGet).Name(k.config.Name))
	if apierrors.IsNotFound(err) {
		err = nil
	}
	k.report(ctx, "Could not read the Lease", k.access.noteRead, err)
	if err != nil {
		return err
	}
	k.seen.note(lease)
	return nil
}

// claim takes, renews or creates the Lease. It returns a time before the request was sent.
func (k *lock) claim(ctx context.Context) (time.Time, error) {
	sent := time.Now()
	lease := k.renewed()
	request := k.request(http.MethodPost)
	if k.seen.lease != nil {
		request = k.request(http.MethodPut).Name(k.config.Name)
	}
	stored, err := send(ctx, request.Body(lease))
	k.report(ctx, "Could not write the Lease", k.access.noteWrite, err)
	switch {
	case err == nil:
		k.claimed = true
		k.seen.note(stored)
	case apierrors.IsAlreadyExists(err):
		k.seen.noteUnseen()
	case mayHaveLanded(err):
		k.claimed = true
	}
	return sent, err
}

// renewed returns the last Lease seen, or a new one, as held by this replica from now.
func (k *lock) renewed() *coordinationv1.Lease {
	now := k.stamp()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: k.config.Namespace, Name: k.config.Name}}
	acquired := now
	var transitions int32
	if old := k.seen.lease; old != nil {
		lease = old.DeepCopy()
		transitions = ptr.Deref(old.Spec.LeaseTransitions, 0)
		if k.namesUs() {
			acquired = ptr.Deref(old.Spec.AcquireTime, now)
		} else {
			transitions++
		}
	}
	k.config.noteScope(lease)
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity:       new(k.config.Identity),
		LeaseDurationSeconds: new(int32(k.config.LeaseDuration / time.Second)),
		AcquireTime:          &acquired,
		RenewTime:            &now,
		LeaseTransitions:     &transitions,
	}
	return lease
}

// stamp returns a renewTime that this replica has never sent. A write that repeated a renewTime would leave
// the Lease unchanged, so the leader would extend its term without any standby seeing a renewal.
func (k *lock) stamp() metav1.MicroTime {
	now := time.Now().Truncate(time.Microsecond)
	if !now.After(k.stamped) {
		now = k.stamped.Add(time.Microsecond)
	}
	k.stamped = now
	return metav1.NewMicroTime(now)
}

// dryRun asks whether this replica may update the Lease that it last saw. It sends
// that Lease unchanged, so the holder is safe even if a proxy drops the parameter.
func (k *lock) dryRun(ctx context.Context) error {
	request := k.request(http.MethodPut).Name(k.config.Name).Param("dryRun", metav1.DryRunAll)
	_, err := send(ctx, request.Body(k.seen.lease))
	k.report(ctx, "Could not write the Lease in a dry run", k.access.noteWrite, err)
	return err
}

// release gives up the Lease if it still names this replica. The write is
// conditional on the version just read, so it cannot touch a successor's.
func (k *lock) release(ctx context.Context) error {
	if !k.claimed {
		return nil
	}
	k.claimed = false
	ctx, cancel := context.WithTimeout(ctx, k.config.requestTimeout())
	defer cancel()

	// A renewal that was cancelled in flight may still land, and conflict.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := k.read(ctx)
		if err != nil || !k.namesUs() {
			return err
		}
		lease := k.renewed()
		lease.Spec.HolderIdentity = new("")
		lease.Spec.LeaseDurationSeconds = new(int32(1))
		stored, err := send(ctx, k.request(http.MethodPut).Name(k.config.Name).Body(lease))
		if err != nil {
			return err
		}
		k.seen.note(stored)
		return nil
	})
}

// request begins a request that is sent only once. If client-go sent a write again, the
// conflict with its own first try would hide that the write had landed.
func (k *lock) request(method string) *rest.Request {
	return k.client.Verb(method).UseProtobufAsDefault().Namespace(k.config.Namespace).Resource("leases").MaxRetries(0)
}

// send returns the Lease in the reply.
func send(ctx context.Context, request *rest.Request) (*coordinationv1.Lease, error) {
	lease := &coordinationv1.Lease{}
	err := request.Do(ctx).Into(lease)
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// report gives a request's outcome to note, and logs a failure unless it is the one
// that Leader.Err already shows.
func (k *lock) report(ctx context.Context, message string, note func(error), err error) {
	if err != nil && ctx.Err() != nil {
		return // The request was called off, which says nothing of the server.
	}
	known := k.access.err()
	note(err)
	if err == nil || lostRace(err) || (known != nil && known.Error() == err.Error()) {
		return
	}
	klog.FromContext(ctx).Error(err, message, "lease", klog.KRef(k.config.Namespace, k.config.Name))
}

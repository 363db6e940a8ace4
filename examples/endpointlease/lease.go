package main

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	coordinationac "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const endpointOf = "reconq.example.com/endpoint-of" // the Service's name, on a Lease

// lifeSeconds is how long the others wait for this replica's next renewal.
func (r *replica) lifeSeconds() int32 { return int32(math.Ceil(1.5 * r.period.Seconds())) }

func (r *replica) leaseName() string {
	return r.service.Name + "." + strings.ReplaceAll(r.ip.StringExpanded(), ":", "-")
}

func (r *replica) renewLease(ctx context.Context) error {
	// A Lease from an earlier process on this IP says nothing of this one. A server
	// that takes time to start would wait between dropping it and the first renewal.
	if !r.hasDroppedStaleLease {
		if err := r.dropLease(ctx); err != nil {
			return err
		}
		r.hasDroppedStaleLease = true
	}
	lease := coordinationac.Lease(r.leaseName(), r.service.Namespace).
		WithLabels(map[string]string{endpointOf: r.service.Name}).
		WithSpec(coordinationac.LeaseSpec().
			WithHolderIdentity(r.ip.String()).
			WithLeaseDurationSeconds(r.lifeSeconds()).
			WithRenewTime(metav1.NowMicro())) // Nobody reads this: it only makes a new version.
	_, err := r.leases.Apply(ctx, lease, "endpointlease", informer.Force())
	return err
}

func (r *replica) dropLease(ctx context.Context) error {
	return r.leases.Delete(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: r.service.Namespace, Name: r.leaseName()}})
}

// leasedIPs returns the sorted IPs of all the Leases. It asks the server, since a replica
// whose cache was behind would undo the others' writes.
func (r *replica) leasedIPs(ctx context.Context) ([]string, error) {
	leases, err := r.leases.ListLive(ctx, r.service.Namespace, labels.SelectorFromSet(labels.Set{endpointOf: r.service.Name}))
	if err != nil {
		return nil, err
	}
	var ips []string
	for _, lease := range leases {
		ip, err := parseIP(ptr.Deref(lease.Spec.HolderIdentity, ""))
		if err == nil && lease.DeletionTimestamp == nil {
			ips = append(ips, ip.String())
		}
	}
	slices.Sort(ips)
	return slices.Compact(ips), nil
}

// A renewal is one version of another replica's Lease.
type renewal struct{ lease, version string }

// newExpiryQueue returns a queue that runs each renewal once the Lease's duration has passed since this
// replica saw the renewal. Expired Leases are deleted, so every replica can take any Lease that exists as
// live.
func (r *replica) newExpiryQueue() *queue.Queue[renewal] {
	q := queue.New("expiry", queue.WithReconciler(r.expire), queue.WithBackoff(50*time.Millisecond, time.Second))
	r.leases.AddEventHandler(handler.Events(func(e handler.Event[*coordinationv1.Lease]) {
		if lease := e.New; lease != nil && lease.Name != r.leaseName() {
			life := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, r.lifeSeconds())) * time.Second
			q.AddAfter(renewal{lease.Name, lease.ResourceVersion}, life)
		}
	}))
	return q
}

func (r *replica) expire(ctx context.Context, last renewal) error {
	lease, err := r.leases.Get(types.NamespacedName{Namespace: r.service.Namespace, Name: last.lease})
	if lease == nil || lease.ResourceVersion != last.version {
		return err
	}
	err = r.leases.Delete(ctx, lease, informer.IfUnchanged())
	if apierrors.IsConflict(err) {
		return nil // It was renewed, and the watch is behind.
	}
	return err
}

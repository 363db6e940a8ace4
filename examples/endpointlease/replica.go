package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const leaveTimeout = 5 * time.Second

// A task is a key of the replica's queue. Each has a worker, so a slow write of the
// endpoints never delays a renewal.
type task string

const (
	renew   task = "renew"
	publish task = "publish"
)

// A replica is a queue that leaves the Service when it stops.
type replica struct {
	*queue.Queue[task]
	options
	isShadow  bool // A shadow is not one of the replicas, so it neither joins nor leaves.
	services  *informer.Informer[*corev1.Service]
	leases    *informer.Informer[*coordinationv1.Lease]
	endpoints *informer.Informer[*endpoints]
	slices    *informer.Informer[*slice]

	hasDroppedStaleLease bool // used only by the task renew
	hasSetPorts          bool // used only by the task publish
}

func (o *options) setup(app *reconq.App) error {
	if o.service.Name == "" || !o.ip.IsValid() || len(o.ports) == 0 {
		return reconq.FlagErrorf("-service, -ip and -port are required")
	}
	if o.period < time.Second || o.period > time.Hour {
		return reconq.FlagErrorf("-period must be from 1s to 1h")
	}
	app.Lease.Name = "" // There is no leader.
	r := &replica{options: *o, isShadow: app.Client.IsShadow()}
	r.Queue = queue.New("endpointlease", queue.WithReconciler(r.reconcile), queue.WithWorkers(2),
		queue.WithBackoff(50*time.Millisecond, time.Second), queue.WithTimeout(r.period))
	r.services = watchNamesake[*corev1.Service](app.Client, r)
	r.endpoints = watchNamesake[*endpoints](app.Client, r)
	r.slices = watchNamesake[*slice](app.Client, r)
	r.leases = informer.NewFiltered(app.Client, informer.Filter[*coordinationv1.Lease]{
		Namespace: o.service.Namespace, LabelSelector: endpointOf + "=" + o.service.Name,
	})
	noUpdate := func(_, _ metav1.Object) bool { return false } // A renewal changes no address.
	r.leases.AddEventHandler(handler.Map(r.Queue, republish[*coordinationv1.Lease], noUpdate))
	if !r.isShadow {
		r.Add(renew)
	}
	app.Add(r, r.newExpiryQueue())
	return nil
}

// watchNamesake watches the one object of a type that has the Service's name.
func watchNamesake[T informer.Object](c *informer.Client, r *replica) *informer.Informer[T] {
	i := informer.NewFiltered(c, informer.Filter[T]{Namespace: r.service.Namespace, FieldSelector: "metadata.name=" + r.service.Name})
	i.AddEventHandler(handler.Map(r.Queue, republish[T]))
	return i
}

func republish[T informer.Object](T) []task { return []task{publish} }

func (r *replica) reconcile(ctx context.Context, t task) error {
	if t == publish {
		return r.publish(ctx, false)
	}
	if err := r.renewLease(ctx); err != nil {
		return err
	}
	r.Add(publish)
	return queue.RequeueAfter(r.period)
}

// Run runs the queue, and then takes the replica out of the Service. The queue has stopped by then, so no
// renewal can bring the replica back.
func (r *replica) Run(ctx context.Context) error {
	if _, err := r.getService(); err != nil {
		return err
	}
	if err := r.Queue.Run(ctx); err != nil || r.isShadow || errors.Is(context.Cause(ctx), queue.ErrAbort) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	inTime := func(error) bool { return ctx.Err() == nil }
	// The other replicas also write when they see the Lease deleted, so conflicts are usual.
	return retry.OnError(wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.5, Steps: 10}, inTime, func() error {
		if err := r.dropLease(ctx); err != nil {
			return err
		}
		return r.publish(ctx, true)
	})
}

// getService refuses a Service with a selector, whose endpoints are Kubernetes' to keep.
func (r *replica) getService() (*corev1.Service, error) {
	service, err := r.services.Get(r.service)
	switch {
	case err != nil:
		return nil, err
	case service == nil:
		return nil, fmt.Errorf("the Service %s does not exist", r.service)
	case len(service.Spec.Selector) > 0:
		return nil, fmt.Errorf("the Service %s has a selector", r.service)
	}
	return service, nil
}

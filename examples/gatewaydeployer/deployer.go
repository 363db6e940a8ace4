package main

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

type deployer struct {
	gateways    *informer.Informer[*Gateway]
	accounts    *informer.Children[*corev1.ServiceAccount]
	deployments *informer.Children[*appsv1.Deployment]
	services    *informer.Children[*corev1.Service]
}

func (o *options) setup(app *reconq.App) error {
	var filter informer.Filter[*Gateway]
	if o.shard != "" {
		filter.LabelSelector = shardLabel + "=" + o.shard
		app.Lease.Name += "." + o.shard
	}
	d := &deployer{
		gateways:    informer.NewFiltered(app.Client, filter),
		accounts:    informer.NewChildren[*corev1.ServiceAccount](app.Client, name),
		deployments: informer.NewChildren[*appsv1.Deployment](app.Client, name),
		services:    informer.NewChildren[*corev1.Service](app.Client, name),
	}
	// No event reports that someone else's object has stopped being in the way. Only a retry finds that out, so
	// the backoff is short.
	q := queue.New("gateways", queue.WithReconciler(d.reconcile), queue.WithWorkers(4), queue.WithBackoff(10*time.Millisecond, 30*time.Second))
	d.gateways.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Add(q)
	return nil
}

func (d *deployer) reconcile(ctx context.Context, key types.NamespacedName) error {
	gw, err := d.gateways.Get(key)
	if gw == nil || gw.Annotations[ignoreAnnotation] == "true" && gw.DeletionTimestamp == nil {
		return err
	}
	// A Gateway that leaves this shard is another's, which removes the same finalizer.
	return d.gateways.Finalize(ctx, gw, informer.Finalizer[*Gateway]{Name: finalizer, Work: d.deploy, CleanUp: d.tearDown, HandedOver: true})
}

func (d *deployer) deploy(ctx context.Context, gw *Gateway) error {
	deployment, err := d.converge(ctx, gw)
	if apierrors.IsConflict(err) {
		return err // A cache is behind, which is no news for the user.
	}
	if err == nil {
		err = awaitRollout(deployment)
	}
	_, statusErr := d.gateways.ModifyStatus(ctx, gw, func(gw *Gateway) { gw.setStatus(err) })
	return errors.Join(err, statusErr)
}

// converge creates each object before the objects that need it, and prunes an object only after nothing
// needs it.
func (d *deployer) converge(ctx context.Context, gw *Gateway) (*appsv1.Deployment, error) {
	if gw.Spec.ServiceAccountName == "" {
		if _, err := d.accounts.Ensure(ctx, gw, accountFor(gw)); err != nil {
			return nil, err
		}
	}
	deployment, err := d.deployments.Ensure(ctx, gw, deploymentFor(gw))
	if err != nil {
		return nil, err
	}
	if len(gw.Spec.Ports) > 0 {
		_, err = d.services.Ensure(ctx, gw, serviceFor(gw))
	} else {
		err = d.services.Prune(ctx, gw)
	}
	return deployment, errors.Join(err, d.accounts.Prune(ctx, gw, accountName(gw)))
}

// tearDown deletes the Gateway's objects in a fixed order, which the garbage collector would not keep to.
func (d *deployer) tearDown(ctx context.Context, gw *Gateway) error {
	if err := d.services.Prune(ctx, gw); err != nil {
		return err
	}
	// A load balancer's finalizer may hold the Service. Fetch queues the key again when the Service has gone.
	if left, err := d.services.Fetch(ctx, gw); len(left) > 0 || err != nil {
		return errors.Join(err, queue.Waiting("ServiceRemains", "the Service has not gone"))
	}
	return errors.Join(d.deployments.Prune(ctx, gw), d.accounts.Prune(ctx, gw))
}

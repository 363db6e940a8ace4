package main

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const (
	finalizer        = "reconq.example.com/gateway-teardown"
	ignoreAnnotation = "reconq.example.com/ignore-reconcile"
)

type deployer struct {
	gateways    *informer.Informer[*Gateway]
	accounts    children[*corev1.ServiceAccount]
	deployments children[*appsv1.Deployment]
	services    children[*corev1.Service]
}

func (d *deployer) reconcile(ctx context.Context, key types.NamespacedName) error {
	gw, err := d.gateways.Get(key)
	if gw == nil || gw.Annotations[ignoreAnnotation] == "true" && gw.DeletionTimestamp == nil {
		return err
	}
	return d.gateways.Finalize(ctx, gw, informer.Finalizer[*Gateway]{Name: finalizer, Work: d.deploy, CleanUp: d.tearDown})
}

func (d *deployer) deploy(ctx context.Context, gw *Gateway) error {
	deployment, err := d.converge(ctx, gw)
	if apierrors.IsConflict(err) {
		return err // a cache is behind, which is no news for the user
	}
	_, statusErr := d.gateways.ModifyStatus(ctx, gw, func(gw *Gateway) { setStatus(gw, deployment, err) })
	return errors.Join(err, statusErr)
}

// converge makes each object before what needs it, and prunes it after.
func (d *deployer) converge(ctx context.Context, gw *Gateway) (*appsv1.Deployment, error) {
	if gw.Spec.ServiceAccountName == "" {
		if _, err := apply(ctx, d.accounts, gw, accountFor(gw)); err != nil {
			return nil, err
		}
	}
	deployment, err := apply(ctx, d.deployments, gw, deploymentFor(gw))
	if err != nil {
		return nil, err
	}
	if accountName(gw) != gw.Name {
		err = d.accounts.prune(ctx, gw)
	}
	if len(gw.Spec.Ports) == 0 {
		return deployment, errors.Join(err, d.services.prune(ctx, gw))
	}
	return deployment, errors.Join(err, d.applyService(ctx, gw))
}

// tearDown deletes in order, which the garbage collector would not.
func (d *deployer) tearDown(ctx context.Context, gw *Gateway) error {
	if slices.Contains(gw.Finalizers, metav1.FinalizerOrphanDependents) {
		return nil // kubectl delete --cascade=orphan
	}
	if err := d.services.prune(ctx, gw); err != nil {
		return err
	}
	switch service, err := d.services.owned(ctx, gw); {
	case err != nil:
		return err
	case service != nil: // a load balancer's finalizer holds it; its going usually wakes the key sooner
		return queue.RequeueAfter(30 * time.Second)
	}
	return errors.Join(d.deployments.prune(ctx, gw), d.accounts.prune(ctx, gw))
}

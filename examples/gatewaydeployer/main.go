// Gatewaydeployer is an operator that runs a proxy for each Gateway, a small custom
// resource of its own. Apply crd.yaml first.
//
//	apiVersion: reconq.example.com/v1alpha1
//	kind: Gateway
//	metadata: {name: edge, namespace: shop}
//	spec: {image: example.com/proxy:1, replicas: 2, ports: [80, 443]}
//
// A Gateway gets a Deployment of its name, a ServiceAccount unless it names one, and
// a Service if it has ports. An edit to a field that the Gateway decides is undone,
// what others add is kept, and what is no longer wanted is deleted. An object of that
// name which is someone else's is left alone, and reported. The condition Applied says
// whether the objects match the spec, and Ready whether the Deployment has rolled out.
//
// When a Gateway is deleted, a finalizer keeps its Pods until its Service has gone,
// so that a load balancer stops sending traffic before they stop taking it.
//
// The annotation reconq.example.com/ignore-reconcile=true stops all writes
// for a Gateway, so that its objects can be edited by hand. It does not stop a deletion.
//
// Whoever may create a Gateway can run any image as any ServiceAccount of its
// namespace: grant that as you would the right to create Deployments.
//
// The example shows Go types for a CRD, server-side apply, owners, conditions and
// Finalize. Try gatewaydeployer -demo.
package main

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconq/reconq/examples/internal/app"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func main() {
	app.Main(app.Example{Name: manager, Setup: setup, Demo: demo, Scheme: newScheme()})
}

func setup(client *informer.Client) ([]informer.Runner, error) {
	d := &deployer{
		gateways:    informer.New[*Gateway](client),
		accounts:    newChildren[*corev1.ServiceAccount](client, "ServiceAccount"),
		deployments: newChildren[*appsv1.Deployment](client, "Deployment"),
		services:    newChildren[*corev1.Service](client, "Service"),
	}
	// Only a retry notices that someone else's object is out of the way, so the backoff is short.
	q := queue.New("gateways", queue.WithReconciler(d.reconcile), queue.WithWorkers(4), queue.WithBackoff(10*time.Millisecond, 30*time.Second))
	d.gateways.AddEventHandler(handler.ObjectHandler(q.AddObject))
	queueOwner := handler.Owner(q, gatewayKind.GroupKind())
	d.accounts.AddEventHandler(queueOwner)
	d.deployments.AddEventHandler(queueOwner)
	d.services.AddEventHandler(queueOwner)
	return []informer.Runner{q}, nil
}

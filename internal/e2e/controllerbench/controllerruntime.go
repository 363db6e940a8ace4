package main

import (
	"context"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconq/reconq/informer/bridge"
)

func onControllerRuntime(cfg *rest.Config, j job, reconcile reconcileFunc) controller {
	ctrl.SetLogger(logr.Discard())
	options := ctrl.Options{
		Metrics: server.Options{BindAddress: "0"},
		Cache:   cache.Options{DefaultTransform: peerTransform(j)},
	}
	empty := func() object { return new(corev1.Secret) }
	if j.Resource == workloads {
		options.Scheme, empty = customScheme(), func() object { return new(Workload) }
	}
	var mgr ctrl.Manager
	if j.contender == bridged {
		mgr = must(bridge.NewManager(cfg, options))
	} else {
		mgr = must(ctrl.NewManager(cfg, options))
	}
	if j.Resource == "pods" {
		empty = func() object { return new(corev1.Pod) }
		check(mgr.GetFieldIndexer().IndexField(context.Background(), empty(), "node", func(obj client.Object) []string { return nodeOf(obj.(*corev1.Pod)) }))
	}
	check(ctrl.NewControllerManagedBy(mgr).For(empty()).WithOptions(ctrlcontroller.Options{MaxConcurrentReconciles: workers}).
		Complete(ctrlreconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			return ctrl.Result{}, reconcile(ctx, req.NamespacedName)
		})))
	return controller{
		run: mgr.Start,
		get: func(ctx context.Context, key types.NamespacedName) (object, error) {
			obj := empty()
			if err := mgr.GetClient().Get(ctx, key, obj); err != nil {
				return nil, client.IgnoreNotFound(err)
			}
			return obj, nil
		},
		update: func(ctx context.Context, pod *corev1.Pod) error { return mgr.GetClient().Update(ctx, pod) },
		copies: true,
	}
}

package main

import (
	"context"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		Client:  client.Options{Cache: &client.CacheOptions{Unstructured: true}},
	}
	var mgr ctrl.Manager
	if j.contender == bridged {
		mgr = must(bridge.NewManager(cfg, options))
	} else {
		mgr = must(ctrl.NewManager(cfg, options))
	}
	if j.Index != "" {
		check(mgr.GetFieldIndexer().IndexField(context.Background(), j.empty(), j.Index, func(obj client.Object) []string { return indexes[j.Index](obj) }))
	}
	check(ctrl.NewControllerManagedBy(mgr).For(j.empty()).WithOptions(ctrlcontroller.Options{MaxConcurrentReconciles: workers}).
		Complete(ctrlreconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			return ctrl.Result{}, reconcile(ctx, req.NamespacedName)
		})))
	c := mgr.GetClient()
	return controller{
		run: mgr.Start,
		get: func(ctx context.Context, key types.NamespacedName) (object, error) {
			obj := j.empty()
			if err := c.Get(ctx, key, obj); err != nil {
				return nil, client.IgnoreNotFound(err)
			}
			return obj, nil
		},
		update: func(ctx context.Context, pod *corev1.Pod) error { return c.Update(ctx, pod) },
		copies: true,
		inRun:  func(do func(context.Context)) { do(context.Background()) },
		calls:  peerCalls(c, j),
	}
}

// peerCalls has what an operator would write in place of each of reconq's calls.
func peerCalls(c client.Client, j job) map[string]func(object) timedCall {
	get := func(obj object) timedCall {
		key := keyOf(obj)
		return func(ctx context.Context) error { return c.Get(ctx, key, j.empty()) }
	}
	createOrUpdateChild := func(owner object) timedCall {
		want := wantedChild(owner)
		return func(ctx context.Context) error {
			d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: want.Namespace, Name: want.Name}}
			return errorOf(ctrl.CreateOrUpdate(ctx, c, d, func() error {
				if d.UID == "" {
					want.DeepCopyInto(d)
				}
				updateChild(d)
				return ctrl.SetControllerReference(owner, d, c.Scheme())
			}))
		}
	}
	return map[string]func(object) timedCall{
		"Get": get, "Fetch": get, "Ensure": createOrUpdateChild, "ModifyChild": createOrUpdateChild,
		"List": func(obj object) timedCall {
			return func(ctx context.Context) error {
				return c.List(ctx, j.emptyList(), client.InNamespace(obj.GetNamespace()))
			}
		},
		"Lookup": func(obj object) timedCall {
			return func(ctx context.Context) error {
				return c.List(ctx, j.emptyList(), client.MatchingFields{j.Index: obj.GetGenerateName()})
			}
		},
		"Modify": func(obj object) timedCall {
			return func(ctx context.Context) error {
				into := j.empty()
				into.SetNamespace(obj.GetNamespace())
				into.SetName(obj.GetName())
				return errorOf(ctrl.CreateOrUpdate(ctx, c, into, func() error {
					changeNothing(into)
					return nil
				}))
			}
		},
		"Prune": func(owner object) timedCall {
			return func(ctx context.Context) error { return c.Get(ctx, keyOf(owner), new(appsv1.Deployment)) }
		},
	}
}

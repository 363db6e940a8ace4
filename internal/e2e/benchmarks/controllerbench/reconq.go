package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func onReconq(cfg *rest.Config, j job, reconcile reconcileFunc) controller {
	client := must(informer.NewClient(cfg, informer.WithScheme(scheme.Scheme)))
	q := queue.New("bench", queue.WithReconciler(reconcile), queue.WithWorkers(workers))
	var f informer.Filter[object]
	if j.Trim {
		f.Transform = func(obj object) object { return dropData(obj.(*corev1.Secret)) }
	}
	all := informer.NewFor(client, j.empty(), f, map[string][]informer.Option{"Shared": {informer.Shared()}}[j.Option]...)
	all.AddEventHandler(handler.ObjectHandler(q.AddObject))
	var index *informer.Index[object, string]
	if j.Index != "" {
		index = informer.NewIndex(all, indexes[j.Index])
	}

	// Calls are timed inside runs, where they also note what the run has read.
	timed := queue.New("timed", queue.WithReconciler(func(ctx context.Context, do *func(context.Context)) error {
		(*do)(ctx)
		return nil
	}))
	c := controller{
		run:    func(ctx context.Context) error { return client.Run(ctx, q, timed) },
		get:    func(_ context.Context, key types.NamespacedName) (object, error) { return all.Get(key) },
		copies: j.Option != "Shared",
		update: func(ctx context.Context, pod *corev1.Pod) error { return errorOf(all.Update(ctx, pod)) },
		inRun: func(do func(context.Context)) {
			timed.Add(&do)
			check(timed.WaitIdle(context.Background()))
			timed.Cancel(&do)
		},
	}
	c.calls = map[string]func(object) timedCall{
		"Get": func(obj object) timedCall {
			key := keyOf(obj)
			return func(context.Context) error { return errorOf(all.Get(key)) }
		},
		"Fetch": func(obj object) timedCall {
			key := keyOf(obj)
			return func(ctx context.Context) error { return errorOf(all.Fetch(ctx, key)) }
		},
		"List": func(obj object) timedCall {
			return func(context.Context) error { return errorOf(all.List(obj.GetNamespace(), nil)) }
		},
		"Lookup": func(obj object) timedCall {
			return func(context.Context) error { return errorOf(index.Lookup(obj.GetGenerateName())) }
		},
		"Modify": func(obj object) timedCall {
			return func(ctx context.Context) error { return errorOf(all.Modify(ctx, obj, changeNothing)) }
		},
	}
	if j.Children {
		addChildCalls(client, c.calls)
	}
	return c
}

func addChildCalls(client *informer.Client, calls map[string]func(object) timedCall) {
	children, deployments := informer.NewChildren[*appsv1.Deployment](client, "bench"), informer.New[*appsv1.Deployment](client)
	calls["Ensure"] = func(owner object) timedCall {
		want := wantedChild(owner)
		return func(ctx context.Context) error { return errorOf(children.Ensure(ctx, owner, want)) }
	}
	calls["ModifyChild"] = func(owner object) timedCall {
		child := must(deployments.Get(keyOf(owner)))
		return func(ctx context.Context) error { return errorOf(deployments.Modify(ctx, child, updateChild)) }
	}
	calls["Prune"] = func(owner object) timedCall {
		return func(ctx context.Context) error { return children.Prune(ctx, owner, owner.GetName()) }
	}
}

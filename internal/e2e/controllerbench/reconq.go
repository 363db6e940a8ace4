package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func onReconq(cfg *rest.Config, j job, reconcile reconcileFunc) controller {
	client := must(informer.NewClient(cfg, informer.WithScheme(customScheme())))
	q := queue.New("bench", queue.WithReconciler(reconcile), queue.WithWorkers(workers))
	opts := map[string][]informer.Option{"Shared": {informer.Shared()}, "Compact": {informer.Compact()}}[j.Option]
	c := controller{run: func(ctx context.Context) error { return client.Run(ctx, q) }, copies: j.Option != "Shared"}
	if j.Resource == workloads {
		all := informer.New[*Workload](client, opts...)
		all.AddEventHandler(handler.ObjectHandler(q.AddObject))
		c.get = getter(all)
		return c
	}
	if j.Resource == "secrets" {
		var f informer.Filter[*corev1.Secret]
		if j.Trim {
			f.Transform = dropData
		}
		secrets := informer.NewFiltered(client, f, opts...)
		secrets.AddEventHandler(handler.ObjectHandler(q.AddObject))
		c.get = getter(secrets)
		return c
	}
	pods := informer.New[*corev1.Pod](client, opts...)
	informer.NewIndex(pods, nodeOf)
	pods.AddEventHandler(handler.ObjectHandler(q.AddObject))
	c.get = getter(pods)
	c.update = func(ctx context.Context, pod *corev1.Pod) error {
		_, err := pods.Update(ctx, pod)
		return err
	}
	return c
}

func getter[T interface {
	object
	comparable
}](i *informer.Informer[T]) func(context.Context, types.NamespacedName) (object, error) {
	return func(_ context.Context, key types.NamespacedName) (object, error) {
		obj, err := i.Get(key)
		if obj == *new(T) {
			return nil, err
		}
		return obj, nil
	}
}

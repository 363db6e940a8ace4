package main

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

func onClientGo(cfg *rest.Config, j job, reconcile reconcileFunc) controller {
	kube := kubernetes.NewForConfigOrDie(cfg)
	factory := informers.NewSharedInformerFactoryWithOptions(kube, 0, informers.WithTransform(peerTransform(j)))
	shared := must(factory.ForResource(corev1.SchemeGroupVersion.WithResource(j.Resource))).Informer()
	if j.Resource == "pods" {
		check(shared.AddIndexers(cache.Indexers{"node": func(obj any) ([]string, error) { return nodeOf(obj.(*corev1.Pod)), nil }}))
	}
	q := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[types.NamespacedName]())
	add := func(obj any) { q.Add(must(cache.DeletionHandlingObjectToName(obj)).AsNamespacedName()) }
	must(shared.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: add, UpdateFunc: func(_, obj any) { add(obj) }, DeleteFunc: add}))

	work := func(ctx context.Context) {
		for key, stopped := q.Get(); !stopped; key, stopped = q.Get() {
			if err := reconcile(ctx, key); err != nil {
				q.AddRateLimited(key)
			} else {
				q.Forget(key)
			}
			q.Done(key)
		}
	}
	return controller{
		run: func(ctx context.Context) error {
			context.AfterFunc(ctx, q.ShutDown)
			factory.Start(ctx.Done())
			cache.WaitFor(ctx, "", shared.HasSyncedChecker()) // WaitForCacheSync would add up to 100ms
			var wg sync.WaitGroup
			for range workers {
				wg.Go(func() { work(ctx) })
			}
			wg.Wait()
			return nil
		},
		get: func(_ context.Context, key types.NamespacedName) (object, error) {
			item, _, err := shared.GetStore().GetByKey(key.String())
			obj, _ := item.(object)
			return obj, err
		},
		update: func(ctx context.Context, pod *corev1.Pod) error {
			_, err := kube.CoreV1().Pods(pod.Namespace).Update(ctx, pod, metav1.UpdateOptions{})
			return err
		},
	}
}

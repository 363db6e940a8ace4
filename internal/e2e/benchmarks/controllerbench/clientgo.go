package main

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

func onClientGo(cfg *rest.Config, j job, reconcile reconcileFunc) controller {
	kube := kubernetes.NewForConfigOrDie(cfg)
	shared := clientGoInformer(cfg, kube, j)
	check(shared.SetTransform(peerTransform(j)))
	if j.Index != "" {
		check(shared.AddIndexers(cache.Indexers{j.Index: func(obj any) ([]string, error) { return indexes[j.Index](obj.(object)), nil }}))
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
	c := controller{
		run: func(ctx context.Context) error {
			context.AfterFunc(ctx, q.ShutDown)
			go shared.RunWithContext(ctx)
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
		inRun: func(do func(context.Context)) { do(context.Background()) },
	}
	c.calls = map[string]func(object) timedCall{"Get": func(obj object) timedCall {
		key := keyOf(obj)
		return func(ctx context.Context) error { return errorOf(c.get(ctx, key)) }
	}}
	return c
}

func clientGoInformer(cfg *rest.Config, kube kubernetes.Interface, j job) cache.SharedIndexInformer {
	resource := kinds[j.Resource].GroupVersion().WithResource(j.Resource)
	switch {
	case j.Unstructured:
		return dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(cfg), 0).ForResource(resource).Informer()
	case resource.Group == "":
		return must(informers.NewSharedInformerFactory(kube, 0).ForResource(resource)).Informer()
	}
	// A generated clientset and informer would do the same.
	cfg = rest.CopyConfig(cfg)
	cfg.APIPath, cfg.GroupVersion, cfg.NegotiatedSerializer = "/apis", &customVersion, rest.CodecFactoryForGeneratedClient(scheme.Scheme, scheme.Codecs).WithoutConversion()
	source := cache.NewListWatchFromClient(must(rest.RESTClientFor(cfg)), j.Resource, metav1.NamespaceAll, fields.Everything())
	return cache.NewSharedIndexInformer(source, j.empty(), 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
}

package informer_test

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/apiserver"
	"github.com/reconq/reconq/queue"
)

// connect stands in for informer.NewClient on a cluster that has these objects.
func connect(objects ...runtime.Object) *informer.Client {
	return must(informer.NewClient(must(apiserver.New(apiserver.Options{Objects: objects})).Config()))
}

// once runs the client for as long as f takes.
func once(client *informer.Client, f func(context.Context), others ...informer.Runner) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err := client.Run(ctx, append(others, informer.RunnerFunc(func(ctx context.Context) error {
		defer stop()
		f(ctx)
		return nil
	}))...)
	if err != nil {
		fmt.Println(err)
	}
}

func pod(namespace, name, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.PodSpec{NodeName: node}}
}

var web = types.NamespacedName{Namespace: "shop", Name: "web"}

// A whole controller: it labels each Pod with its node.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	client := connect(pod("shop", "web", "node-1"))

	pods := informer.New[*corev1.Pod](client)
	q := queue.New("node-label", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		pod, err := pods.Get(key)
		if pod == nil {
			return err // nil if it was deleted
		}
		_, err = pods.Modify(ctx, pod, func(pod *corev1.Pod) {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, "node", pod.Spec.NodeName)
		})
		stop() // a real one goes on
		return err
	}))
	pods.AddEventHandler(handler.ObjectHandler(q.AddObject))
	fmt.Println(client.Run(ctx, q))

	labelled, _ := pods.Get(web)
	fmt.Println(labelled.Labels)
	// Output:
	// <nil>
	// map[node:node-1]
}

func ExampleNewFiltered() {
	client := connect(pod("shop", "web", "node-1"), pod("shop", "db", "node-2"))
	pods := informer.NewFiltered(client, informer.Filter[*corev1.Pod]{
		FieldSelector: "spec.nodeName=node-1",
		Transform:     func(pod *corev1.Pod) *corev1.Pod { return &corev1.Pod{Status: pod.Status} },
	})
	once(client, func(context.Context) {
		all, err := pods.List("", nil)
		fmt.Printf("%d %s %q %v\n", len(all), all[0].Name, all[0].Spec.NodeName, err)
	})
	// Output: 1 web "" <nil>
}

func ExampleNewIndex() {
	client := connect(pod("shop", "web", "node-1"), pod("shop", "db", "node-2"))
	byNode := informer.NewIndex(informer.New[*corev1.Pod](client), func(pod *corev1.Pod) []string {
		return []string{pod.Spec.NodeName}
	})
	once(client, func(context.Context) {
		pods, err := byNode.Lookup("node-2")
		fmt.Println(pods[0].Name, err)
	})
	// Output: db <nil>
}

func ExampleInformer_Fetch() {
	client := connect()
	secrets := informer.New[*corev1.Secret](client)
	found := make(chan bool)
	q := queue.New("sites", queue.WithReconciler(func(ctx context.Context, site types.NamespacedName) error {
		secret, err := secrets.Fetch(ctx, site) // no handler on secrets is needed
		found <- secret != nil
		return err
	}))
	q.Add(web)
	once(client, func(ctx context.Context) {
		fmt.Println("has its Secret:", <-found)
		must(secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}))
		fmt.Println("has its Secret:", <-found)
	}, q)
	// Output:
	// has its Secret: false
	// has its Secret: true
}

func ExampleOptional() {
	client := connect()
	exports := informer.NewDynamic(client,
		schema.GroupVersionResource{Group: "multicluster.x-k8s.io", Version: "v1alpha1", Resource: "serviceexports"},
		informer.Filter[*unstructured.Unstructured]{}, informer.Optional())
	once(client, func(context.Context) {
		_, err := exports.Get(web)
		fmt.Println(errors.Is(err, informer.ErrNotServed))
		fmt.Println(err)
	})
	// Output:
	// true
	// serviceexports.multicluster.x-k8s.io shop/web is unavailable: version v1alpha1 is not served by the API server
}

func ExampleInformer_Get() {
	client := connect(pod("shop", "web", "node-1"))
	pods := informer.New[*corev1.Pod](client)
	once(client, func(context.Context) {
		mine, _ := pods.Get(web)
		mine.Spec.NodeName = "scribbled" // every read is a private copy
		again, _ := pods.Get(web)
		fmt.Println(again.Spec.NodeName)
	})
	// Output: node-1
}

func ExampleNewNamespaces() {
	client := connect(pod("shop", "web", ""), pod("blog", "web", ""), pod("bank", "web", ""))
	namespaces := informer.NewNamespaces("shop", "blog")
	pods := informer.NewFiltered(client, informer.Filter[*corev1.Pod]{Namespaces: namespaces})
	once(client, func(context.Context) {
		fmt.Println(len(must(pods.List("", nil))))
		namespaces.Set("shop")
		fmt.Println(len(must(pods.List("", nil))))
	})
	// Output:
	// 2
	// 1
}

func ExampleWriter_Finalize() {
	client := connect(pod("shop", "web", ""))
	pods := informer.New[*corev1.Pod](client)
	dns := informer.Finalizer[*corev1.Pod]{
		Name: "example.com/dns",
		Work: func(_ context.Context, pod *corev1.Pod) error {
			fmt.Println("adding the record under", pod.Finalizers)
			return nil
		},
		CleanUp: func(context.Context, *corev1.Pod) error {
			fmt.Println("removing the record")
			return nil
		},
	}
	reconcile := func(ctx context.Context, key types.NamespacedName) error {
		pod, err := pods.Get(key)
		if pod == nil {
			return err
		}
		return pods.Finalize(ctx, pod, dns)
	}
	once(client, func(ctx context.Context) {
		err := errors.Join(reconcile(ctx, web), pods.Delete(ctx, pod("shop", "web", "")), reconcile(ctx, web))
		fmt.Println("gone:", must(pods.Get(web)) == nil, err)
	})
	// Output:
	// adding the record under [example.com/dns]
	// removing the record
	// gone: true <nil>
}

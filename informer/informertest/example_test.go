package informertest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

// The controller under test gives each ConfigMap a Secret. runTest stands for
// go test.
func Example() {
	runTest(func(t testing.TB) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
		client := cluster.Client()
		cluster.Run(client, newMirror(client))
		cluster.Settle()
		fmt.Println(cluster.TakeWrites())
	})
	// Output: [create secrets default/a]
}

func ExampleCluster_Fail() {
	runTest(func(t testing.TB) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
		cluster.Fail(informertest.Fault{Verb: "create", Resource: "secrets", Times: 2})
		client := cluster.Client()
		cluster.Run(client, newMirror(client))
		cluster.Settle()
		fmt.Println(strings.Join(cluster.TakeWrites(), "\n"))
	})
	// Output:
	// create secrets default/a: 500
	// create secrets default/a: 500
	// create secrets default/a
}

// An object is deleted while the watch is down.
func ExampleCluster_HoldWatches() {
	runTest(func(t testing.TB) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
		client := cluster.Client()
		var events informertest.Recorder
		informer.New[*corev1.ConfigMap](client).AddEventHandler(&events)
		cluster.Run(client)
		cluster.Settle()
		fmt.Println("at the start:", events.Take())

		release := cluster.HoldWatches("configmaps")
		someoneElse := informer.NewWriter[*corev1.ConfigMap](cluster.Client())
		check(someoneElse.Delete(context.Background(), configMap("a")))
		cluster.Settle()
		fmt.Println("while held:", events.Take())

		cluster.ExpireWatches("configmaps")
		release()
		cluster.Settle()
		fmt.Println("after the relist:", events.Take())
	})
	// Output:
	// at the start: [add default/a]
	// while held: []
	// after the relist: [delete default/a]
}

func ExampleWithResource() {
	runTest(func(t testing.TB) {
		cluster := informertest.NewCluster(t,
			informertest.WithScheme(widgetScheme()),
			informertest.WithResource(informertest.Resource{Kind: widgetKind, Status: true}),
			informertest.WithObjects(&Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}, Size: 3}))
		client := cluster.Client()
		widgets := informer.New[*Widget](client)
		cluster.Run(client)
		cluster.Settle()

		widget := must(widgets.Get(key("a")))
		fmt.Println("size", widget.Size, "generation", widget.Generation)
	})
	// Output: size 3 generation 1
}

func ExampleFromFake() {
	runTest(func(t testing.TB) {
		clientset := fake.NewClientset(configMap("a"))
		failed := false
		clientset.PrependReactor("create", "secrets", func(k8stesting.Action) (bool, runtime.Object, error) {
			first := !failed
			failed = true
			return first, nil, errors.New("try again")
		})

		cluster := informertest.FromFake(t, clientset)
		client := cluster.Client()
		cluster.Run(client, newMirror(client))
		cluster.Settle()

		for _, action := range clientset.Actions() {
			if action.GetResource().Resource == "secrets" {
				fmt.Println(action.GetVerb())
			}
		}
	})
	// Output:
	// list
	// watch
	// create
	// create
}

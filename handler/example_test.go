package handler_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/queue"
)

// These examples play the informer's part, by calling OnAdd, OnUpdate and
// OnDelete. A program passes the handler to AddEventHandler instead.

func reconcile[K comparable](_ context.Context, key K) error {
	fmt.Println("reconcile", key)
	return nil
}

func ExampleObjectHandler() {
	q := queue.New("pods", queue.WithReconciler(reconcile[types.NamespacedName]))
	h := handler.ObjectHandler(q.AddObject)

	h.OnAdd(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}, false)
	h.OnDelete(cache.DeletedFinalStateUnknown{Key: "shop/db"})
	drain(q)
	// Output:
	// reconcile shop/web
	// reconcile shop/db
}

// A Pod that was replaced while the watch was down is never mistaken for its
// successor.
func ExampleEvents() {
	h := handler.Events(func(e handler.Event[*corev1.Pod]) {
		switch e.Type {
		case handler.Added, handler.Updated:
			fmt.Println(e.Type, e.New.UID)
		case handler.Deleted:
			fmt.Println(e.Type, e.Old.UID, e.Reason)
		}
	})

	h.OnUpdate(
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "first"}},
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "second"}})
	// Output:
	// Deleted first Gone
	// Added second
}

func ExampleMap() {
	q := queue.New("teams", queue.WithReconciler(reconcile[string]))
	h := handler.Map(q, func(pod *corev1.Pod) []string { return []string{pod.Labels["team"]} })

	h.OnUpdate(
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"team": "red"}}},
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"team": "blue"}}})
	drain(q)
	// Output:
	// reconcile red
	// reconcile blue
}

func ExampleOwner() {
	q := queue.New("jobs", queue.WithReconciler(reconcile[types.NamespacedName]))
	h := handler.Owner(q, schema.GroupKind{Group: "batch", Kind: "Job"})

	h.OnAdd(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace:       "shop",
		Name:            "backup-x7k2p",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "backup"}},
	}}, false)
	drain(q)
	// Output: reconcile shop/backup
}

func ExampleFiltered() {
	running := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
	h := handler.Filtered(running, handler.Events(func(e handler.Event[*corev1.Pod]) {
		if e.Type == handler.Deleted {
			fmt.Println(e.Type, e.Reason)
		} else {
			fmt.Println(e.Type)
		}
	}))

	in := func(phase corev1.PodPhase) *corev1.Pod { return &corev1.Pod{Status: corev1.PodStatus{Phase: phase}} }
	h.OnAdd(in(corev1.PodPending), false)
	h.OnUpdate(in(corev1.PodPending), in(corev1.PodRunning))
	h.OnUpdate(in(corev1.PodRunning), in(corev1.PodSucceeded))
	// Output:
	// Added
	// Deleted LeftFilter
}

func ExamplePredicate() {
	h := handler.ObjectHandler(func(obj metav1.Object) { fmt.Println("version", obj.GetResourceVersion()) },
		handler.GenerationChanged, handler.LabelsChanged)

	v1 := &metav1.ObjectMeta{ResourceVersion: "1", Generation: 1}
	v2 := &metav1.ObjectMeta{ResourceVersion: "2", Generation: 1} // a new status
	v3 := &metav1.ObjectMeta{ResourceVersion: "3", Generation: 2} // a new spec
	h.OnUpdate(v1, v2)
	h.OnUpdate(v2, v3)
	// Output: version 3
}

package informer_test

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/informer"
)

// Each Pod gets the ConfigMaps that it needs, and loses the others.
func ExampleChildren() {
	client := connect(pod("shop", "web", "node-1"))
	pods := informer.New[*corev1.Pod](client)
	configs := informer.NewChildren[*corev1.ConfigMap](client, "pod-configs")

	reconcile := func(ctx context.Context, owner *corev1.Pod, names ...string) error {
		for _, name := range names {
			want := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"node": owner.Spec.NodeName}}
			if _, err := configs.Ensure(ctx, owner, want); err != nil {
				return err
			}
		}
		return configs.Prune(ctx, owner, names...)
	}

	once(client, func(ctx context.Context) {
		owner, _ := pods.Get(web)
		fmt.Println(reconcile(ctx, owner, "web-old", "web-env"), reconcile(ctx, owner, "web-env"))
		children, _ := configs.Fetch(ctx, owner)
		for _, child := range children {
			fmt.Println(child.Namespace, child.Name, child.Data, child.Labels, metav1.GetControllerOf(child).Name)
		}
	})
	// Output:
	// <nil> <nil>
	// shop web-env map[node:node-1] map[reconq.github.io/managed-by:pod-configs] web
}

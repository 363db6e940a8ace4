package explore_test

import (
	"context"
	"crypto/rand"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// The random value differs in each run, and so does the digest that Ensure stores on the child.
func TestAChildThatHoldsANormalizedValueEndsTheSameInEachRun(t *testing.T) {
	controller := func(ctx context.Context, cfg *rest.Config) error {
		client, err := informer.NewClient(cfg)
		if err != nil {
			return err
		}
		instance := rand.Text()
		accounts := informer.New[*corev1.ServiceAccount](client)
		maps := informer.NewChildren[*corev1.ConfigMap](client, "accounts")
		q := queue.New("accounts", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
			account, err := accounts.Get(key)
			if account == nil {
				return err
			}
			_, err = maps.Ensure(ctx, account, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: key.Name},
				Data:       map[string]string{"instance": instance},
			})
			return err
		}))
		accounts.AddEventHandler(handler.ObjectHandler(q.AddObject))
		return client.Run(ctx, q)
	}
	informertest.Explore(t, func() informertest.Scenario {
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
		return informertest.Scenario{
			Cluster:    []informertest.Option{informertest.WithObjects(account)},
			Controller: controller,
			Normalize: func(u *unstructured.Unstructured) bool {
				unstructured.RemoveNestedField(u.Object, "data", "instance")
				return true
			},
		}
	})
}

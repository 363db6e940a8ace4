package page_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
)

// A real server's events race with its replies, and it moves times in managedFields by itself.
func TestAKeyThatStampsItselfRestsAndTwoThatStampEachOtherAreALoop(t *testing.T) {
	s := harness.Start(t, harness.Listing)
	s.Kubectl(t, "create", "namespace", "shop")
	stamped := map[string]string{"self": "self", "ping": "pong", "pong": "ping"}
	for name := range stamped {
		s.Kubectl(t, "create", "configmap", name, "-n", "shop")
	}
	client, err := informer.NewClient(s.Config())
	if err != nil {
		t.Fatal(err)
	}
	maps := informer.NewFiltered(client, informer.Filter[*corev1.ConfigMap]{Namespace: "shop"})
	var selfRuns atomic.Int64
	q := queue.New("stamps", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		if key.Name == "self" {
			selfRuns.Add(1)
		}
		cm, err := maps.Get(types.NamespacedName{Namespace: "shop", Name: stamped[key.Name]})
		if cm == nil {
			return err
		}
		_, err = maps.Modify(ctx, cm, func(cm *corev1.ConfigMap) {
			cm.Data = map[string]string{"seen": time.Now().Format(time.RFC3339Nano)}
		})
		return err
	}), queue.WithWorkers(3))
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	background(t, func(ctx context.Context) error { return client.Run(ctx, q) })

	harness.Eventually(t, "both keys are in a loop", func() error {
		keys := q.Search("shop/p", 2).Keys
		if len(keys) < 2 || keys[0].Loop == nil || keys[1].Loop == nil || keys[0].Loop.Laps < 18 {
			return fmt.Errorf("%+v", keys)
		}
		return nil
	})
	if runs := selfRuns.Load(); runs != 2 {
		t.Errorf("the key that stamps its own object ran %d times, want 2", runs)
	}
}

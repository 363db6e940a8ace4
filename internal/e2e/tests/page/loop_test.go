package page_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/monitor"
)

// paint runs a controller, with a client of its own, that keeps the ConfigMaps of the
// namespace shop in one colour. Its field manager is named after the colour.
func paint(t *testing.T, s *harness.Server, colour string) *queue.Queue[types.NamespacedName] {
	client, err := informer.NewClient(s.Config())
	if err != nil {
		t.Fatal(err)
	}
	maps := informer.NewFiltered(client, informer.Filter[*corev1.ConfigMap]{Namespace: "shop"})
	q := queue.New(colour, queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		cm, err := maps.Get(key)
		if cm == nil {
			return err
		}
		_, err = maps.Modify(ctx, cm, func(cm *corev1.ConfigMap) {
			cm.Data = map[string]string{"colour": colour}
		}, informer.FieldManager(colour+"-painter"))
		return err
	}))
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	background(t, func(ctx context.Context) error { return client.Run(ctx, q) })
	return q
}

func TestAnOperatorFindsWhoALoopingKeyFightsWith(t *testing.T) {
	s := harness.Start(t, harness.Listing)
	s.Kubectl(t, "create", "namespace", "shop")
	// The server records no managers for an object that was created with no fields.
	s.Kubectl(t, "create", "configmap", "theme", "-n", "shop", "--from-literal", "colour=white")
	q := paint(t, s, "red")
	paint(t, s, "blue")
	front := httptest.NewServer(monitor.New(monitor.Config{Queues: []monitor.Queue{q}}))
	t.Cleanup(front.Close)
	harness.Eventually(t, "the key loops against a rival", func() error {
		if keys := q.Snapshot(1).Keys; len(keys) == 0 || keys[0].Loop == nil || keys[0].Loop.Rival == "" {
			return fmt.Errorf("%+v", keys)
		}
		return nil
	})

	b := openBrowser(t, front.URL)
	b.want(".queue tbody .key", "^shop/theme")
	b.want(".queue tbody .looping",
		`^looping$`,
		`^[\d,]+ laps, changing ConfigMap shop/theme$`,
		`^also changed by the field manager blue-painter$`,
	)
}

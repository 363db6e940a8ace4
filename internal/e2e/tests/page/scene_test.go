package page_test

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
	"github.com/reconq/reconq/queue/monitor"
)

// serveScene runs a controller whose keys are stuck in different ways, and returns
// the address of its monitor.
func serveScene(t *testing.T) string {
	s := harness.Start(t, harness.Listing)
	s.Kubectl(t, "create", "namespace", "shop")
	for _, name := range []string{"blog", "cart", "checkout", "legacy", "orders", "search"} {
		s.Kubectl(t, "create", "configmap", name, "-n", "shop")
	}
	client, err := informer.NewClient(s.Config())
	if err != nil {
		t.Fatal(err)
	}
	maps := informer.NewFiltered(client, informer.Filter[*corev1.ConfigMap]{Namespace: "shop"})
	secrets := informer.New[*corev1.Secret](client)
	routes := schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "routes"}
	informer.NewMetadata(client, routes, informer.Filter[*metav1.PartialObjectMetadata]{}, informer.Optional())

	q := queue.New("certificates", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		switch key.Name {
		case "checkout":
			if queue.Attempt(ctx) < 7 {
				return errors.New("ask the issuer: connection refused")
			}
			return queue.RetryAfter(errors.New("ask the issuer: 429 Too Many Requests"), 5*time.Minute)
		case "blog":
			if secret, err := secrets.Fetch(ctx, types.NamespacedName{Namespace: "shop", Name: "blog-kye"}); secret != nil || err != nil {
				return err
			}
			return queue.Waiting("SecretMissing", "the private key does not exist yet")
		case "orders":
			_, err := queue.Task(ctx, "dns-challenge", 1, func(ctx context.Context) (string, error) {
				<-ctx.Done()
				return "", ctx.Err()
			})
			return err
		case "legacy":
			return queue.Permanent(errors.New("512-bit RSA keys are too weak"))
		case "search":
			return queue.RequeueAfter(12 * time.Hour)
		}
		if secret, err := secrets.Fetch(ctx, types.NamespacedName{Namespace: "shop", Name: "cart-key"}); secret == nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	}), queue.WithWorkers(4), queue.WithGracePeriod(0))
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))

	leader, err := lease.NewLeader(s.Config(), lease.Config{Namespace: "default", Name: "issuer"}, q)
	if err != nil {
		t.Fatal(err)
	}
	front := httptest.NewServer(monitor.New(monitor.Config{Client: client, Queues: []monitor.Queue{hung{q}}, Leader: leader}))
	t.Cleanup(front.Close)
	background(t, func(ctx context.Context) error { return client.Run(ctx, leader) })

	await := func(running, idle int) {
		harness.Eventually(t, "the keys have settled", func() error {
			if s := q.Snapshot(0); s.Running != running || s.Idle != idle || s.Abandoned != 1 || s.Waiting != 2 || q.Search("checkout", 1).Keys[0].Attempts != 7 {
				return fmt.Errorf("%+v", s)
			}
			return nil
		})
	}
	await(0, 1)
	s.Kubectl(t, "create", "secret", "generic", "cart-key", "-n", "shop")
	await(1, 0)
	return front.URL
}

// hung shows a queue's runs as 12 minutes older than they are, so that the test need not wait for one to hang.
type hung struct{ monitor.Queue }

func (h hung) Search(text string, maxKeys int) queue.Snapshot {
	s := h.Queue.Search(text, maxKeys)
	for i, k := range s.Keys {
		if k.State == queue.Running {
			s.Keys[i].Started = k.Started.Add(-12 * time.Minute)
		}
	}
	return s
}

func background(t *testing.T, run func(context.Context) error) {
	var running errgroup.Group
	running.Go(func() error { return run(t.Context()) })
	t.Cleanup(func() {
		if err := running.Wait(); err != nil {
			t.Error(err)
		}
	})
}

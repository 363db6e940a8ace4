package explore_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// idle is a controller that does nothing.
func idle(ctx context.Context, _ *rest.Config) error {
	<-ctx.Done()
	return nil
}

// once is a controller that does one thing when it starts, and exits if that fails.
func once(actor informertest.Actor) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		if err := actor(ctx, cfg); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
		return idle(ctx, cfg)
	}
}

// ensureChild creates cm, with b as its owner, unless there is any ConfigMap.
func ensureChild(ctx context.Context, o *operator, b *Bucket, cm *corev1.ConfigMap) error {
	if all, err := o.maps.FetchList(ctx, "default", nil); len(all) > 0 || err != nil {
		return err
	}
	cm.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(b, bucketKind)}
	return errOf(o.maps.Create(ctx, cm))
}

// correct has controllers whose runs differ from each other in ways that are no bug.
var correct = map[string]informertest.Scenario{
	"one that stamps the time for ever": {
		Cluster: cluster(bucket("a")),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			stamp := time.Now().Truncate(7 * time.Minute).Format("checked at " + time.RFC3339)
			_, err := o.buckets.ModifyStatus(ctx, b, func(b *Bucket) { b.Status.ID = stamp })
			return errors.Join(err, queue.RequeueAfter(7*time.Minute))
		})),
	},
	"one that fights the garbage collector until it hears of a delete": {
		Cluster: cluster(bucket("a")),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			return ensureChild(ctx, o, b, configMap(b.Name))
		}), queue.WithLoopDelay(0)),
		Steps: steps(remove(bucket("a"))),
	},
	"one that hashes a UID into a child with a generated name": {
		Cluster: cluster(bucket("a")),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			cm := configMap("")
			cm.GenerateName, cm.Data = "keys-", map[string]string{"owner": fmt.Sprintf("%x", sha256.Sum256([]byte(b.UID)))}
			if live, err := o.maps.ListLive(ctx, "default", nil); len(live) > 0 || err != nil {
				return err
			}
			return ensureChild(ctx, o, b, cm)
		})),
	},
	"one that exits when a write fails": {Controller: once(create(configMap("a")))},
	"one that leaves a goroutine behind": {Finally: passes, Controller: once(func(context.Context, *rest.Config) error {
		go func() { <-make(chan struct{}) }()
		return nil
	})},
	"one that writes Leases and Events with random names": {Controller: once(func(ctx context.Context, cfg *rest.Config) error {
		name := named(fmt.Sprintf("%x", rand.Text()))
		event := &corev1.Event{ObjectMeta: name, InvolvedObject: corev1.ObjectReference{Namespace: "default"}}
		return together(create(&coordinationv1.Lease{ObjectMeta: name}), create(event), create(configMap("a")))(ctx, cfg)
	})},
	"one whose random value is normalized": {
		Controller: once(createRandom),
		Normalize: func(obj *unstructured.Unstructured) bool {
			unstructured.RemoveNestedField(obj.Object, "data", "token")
			return true
		},
	},
	"one whose step needs it to be up": {
		Cluster: cluster(),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			return ensureMap(ctx, o, b.Name)
		})),
		Steps: steps(together(create(bucket("a")), writing(func(ctx context.Context, w *informer.Writer[*corev1.ConfigMap]) error {
			for ctx.Err() == nil {
				time.Sleep(10 * time.Second)
				if cm, _ := w.GetLive(ctx, keyOf("a")); cm != nil {
					return nil
				}
			}
			return ctx.Err()
		}))),
	},
}

func createRandom(ctx context.Context, cfg *rest.Config) error {
	cm := configMap("a")
	cm.Data = map[string]string{"token": rand.Text()}
	return create(cm)(ctx, cfg)
}

func TestACorrectControllerHasNoFinding(t *testing.T) {
	t.Setenv("RECONQ_EXPLORE_PAIRS", "2")
	for name, scenario := range correct {
		t.Run(name, func(t *testing.T) { informertest.Explore(t, func() informertest.Scenario { return scenario }) })
	}
}

func TestAControllerMayHoldAMutexDuringAWrite(t *testing.T) {
	t.Parallel() // It takes five seconds to see that the first run has stalled.
	informertest.Explore(t, func() informertest.Scenario {
		var mu sync.Mutex
		return informertest.Scenario{
			Cluster: cluster(bucket("a"), bucket("b")),
			Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
				mu.Lock()
				defer mu.Unlock()
				return ensureMap(ctx, o, b.Name)
			}), queue.WithWorkers(2)),
		}
	})
}

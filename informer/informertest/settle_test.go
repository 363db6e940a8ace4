package informertest_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// onEachCluster runs a test on both clocks, for each way of filling a cache.
func onEachCluster(t *testing.T, test func(*testing.T, *informertest.Cluster)) {
	for name, newCluster := range map[string]func(*testing.T) *informertest.Cluster{
		"streaming": func(t *testing.T) *informertest.Cluster { return informertest.NewCluster(t) },
		"listing": func(t *testing.T) *informertest.Cluster {
			return informertest.NewCluster(t, informertest.WithoutStreamingLists())
		},
		"fake": func(t *testing.T) *informertest.Cluster { return informertest.FromFake(t, fake.NewSimpleClientset()) },
	} {
		t.Run(name, func(t *testing.T) { onBothClocks(t, func(t *testing.T) { test(t, newCluster(t)) }) })
	}
}

func TestSettleWaitsForTheStartAndForEveryConsequenceOfAWrite(t *testing.T) {
	onEachCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		writer := informer.NewWriter[*corev1.ConfigMap](cluster.Client())
		client, observer := cluster.Client(), cluster.Client()
		var secrets informertest.Recorder
		informer.New[*corev1.Secret](observer).AddEventHandler(&secrets)

		for i := range 30 {
			name := strconv.Itoa(i)
			must(writer.Create(t.Context(), configMap(name)))
			if i == 0 {
				cluster.Run(observer)
				cluster.Run(client, newMirror(client))
			}
			cluster.Settle()
			lines(t, secrets.Take(), "add default/"+name)
		}
	})
}

func TestSettleWaitsForInformersToRecover(t *testing.T) {
	onEachCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		writer := informer.NewWriter[*corev1.ConfigMap](cluster.Client())
		client := cluster.Client()
		maps := informer.New[*corev1.ConfigMap](client)
		var events informertest.Recorder
		maps.AddEventHandler(&events)
		cluster.Run(client)
		cluster.Settle()

		for _, end := range []func(...string){cluster.CutWatches, cluster.ExpireWatches} {
			release := cluster.HoldWatches()
			a := must(writer.Create(t.Context(), configMap("a")))
			cluster.Settle()
			lines(t, events.Take())
			end()
			release()
			cluster.Settle()
			lines(t, events.Take(), "add default/a")

			lift := cluster.Fail(informertest.Fault{Verb: "watch", Err: syscall.ECONNREFUSED})
			end("configmaps")
			cluster.Settle()
			if err := maps.Err(); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("Err = %v, want the fault", err)
			}
			check(writer.Delete(t.Context(), a))
			lift()
			cluster.Settle()
			lines(t, events.Take(), "delete default/a")
		}
	})
}

func TestSettleSeesChangesMadeDirectlyToTheFake(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		clientset := fake.NewSimpleClientset()
		cluster := informertest.FromFake(t, clientset)
		client := cluster.Client()
		cluster.Run(client, newMirror(client))
		for i := range 30 {
			name := strconv.Itoa(i)
			check(clientset.Tracker().Add(configMap(name)))
			cluster.Settle()
			must(clientset.CoreV1().Secrets("default").Get(t.Context(), name, metav1.GetOptions{}))
		}
	})
}

func TestSettleFollowsWorkFromQueueToQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var arrived bool
		next := func(string) { arrived = true }
		var runners []informer.Runner
		for range 4 {
			pass := next
			q := queue.New("link", queue.WithReconciler(func(_ context.Context, key string) error {
				time.Sleep(time.Second)
				pass(key)
				return nil
			}))
			next, runners = q.Add, append(runners, q)
		}
		cluster := informertest.NewCluster(t)
		cluster.Run(cluster.Client(), runners...)
		next("parcel")
		cluster.Settle()
		if !arrived {
			t.Error("Settle returned before the last queue had run")
		}
	})
}

func TestSettleIgnoresAStoppedController(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t)
		client := cluster.Client()
		q := newMirror(client)
		cluster.Run(client, q)()
		q.Add(key("a"))
		must(informer.NewWriter[*corev1.ConfigMap](cluster.Client()).Create(t.Context(), configMap("a")))
		cluster.Settle()
		lines(t, cluster.TakeWrites(), "create configmaps default/a")
	})
}

func TestSettleNamesAQueueThatRetriesForEver(t *testing.T) {
	failsWith(t, func(t testing.TB) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
		cluster.Fail(informertest.Fault{Verb: "create"})
		client := cluster.Client()
		cluster.Run(client, newMirror(client))
		cluster.Settle()
	}, "not settled after 1h", "runner 0 (*queue.Queue[", `queue "mirror": key default/a is failing`, "500 InternalError")
}

func TestSettleNamesAWriteThatRepeatsForEver(t *testing.T) {
	for delay, want := range map[time.Duration]string{0: "after 5000 times", time.Second: "after 1h0m0s and 36"} {
		failsWith(t, func(t testing.TB) {
			cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
			client := cluster.Client()
			maps := informer.New[*corev1.ConfigMap](client)
			q := queue.New("loop", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
				cm := must(maps.Get(key)).DeepCopy()
				cm.Data = map[string]string{"seen": cm.ResourceVersion}
				return errOf(maps.Update(ctx, cm))
			}), queue.WithLoopDelay(delay))
			maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
			cluster.Run(client, q)
			cluster.Settle()
		}, want, `times "update configmaps default/a"`)
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestAClientThatCannotSyncFailsTheTestWithTheCause(t *testing.T) {
	failsWith(t, func(t testing.TB) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
		cluster.Fail(informertest.Fault{Resource: "secrets", Err: fmt.Errorf("dial: %w", syscall.ECONNREFUSED)})
		client := cluster.Client()
		cluster.Run(client, newMirror(client))
		cluster.Settle()
	}, "secrets", "connection refused")
}

func TestSettleWaitsForAProgramToMakeItsClient(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
		cluster.Start(func(context.Context) error { return nil })
		cluster.Start(func(ctx context.Context) error {
			client := must(informer.NewClient(cluster.Config()))
			return client.Run(ctx, newMirror(client))
		})
		cluster.Settle()
		lines(t, cluster.TakeWrites(), "create secrets default/a")
	})
}

func TestAProgramThatFailsFailsTheTest(t *testing.T) {
	failsWith(t, func(t testing.TB) {
		informertest.NewCluster(t).Start(func(context.Context) error { return errors.New("no licence") })
	}, "Start: no licence")
}

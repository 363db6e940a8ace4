package informer_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

type fetchSecret = func(context.Context, types.NamespacedName) (*corev1.Secret, error)

// BenchmarkSecrets has 50 keys fetch one Secret of 4 kB each, among many. It reports the time until
// all 50 have theirs, the heap that the client then holds, and the time of one more Fetch.
func BenchmarkSecrets(b *testing.B) {
	for _, count := range []int{100, 10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var secrets []runtime.Object
			data := map[string][]byte{"v": noise(0, 4000)}
			for _, name := range numbered("s", count) {
				secrets = append(secrets, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Data: data})
			}
			cluster := informertest.NewCluster(b, informertest.WithObjects(secrets...))
			b.Run("OnDemand", func(b *testing.B) {
				benchmarkSecrets(b, cluster, func(c *informer.Client) fetchSecret { return informer.NewOnDemand[*corev1.Secret](c).Fetch })
			})
			b.Run("Informer", func(b *testing.B) {
				benchmarkSecrets(b, cluster, func(c *informer.Client) fetchSecret { return informer.New[*corev1.Secret](c).Fetch })
			})
		})
	}
}

func benchmarkSecrets(b *testing.B, cluster *informertest.Cluster, open func(*informer.Client) fetchSecret) {
	const fetched, timed = 50, "timed"
	before, start := liveHeap(), time.Now()
	client := cluster.Client()
	fetch := open(client)
	running, done := make(chan context.Context), make(chan struct{})
	q := queue.New("q", queue.WithReconciler(func(ctx context.Context, name string) error {
		if name == timed {
			running <- ctx
			<-done
			return nil
		}
		if secret, err := fetch(ctx, key(name)); secret == nil {
			b.Errorf("%s is missing: %v", name, err)
		}
		return nil
	}))
	for _, name := range numbered("s", fetched) {
		q.Add(name)
	}
	defer cluster.Run(client, q)()
	cluster.Settle()
	ready, held := time.Since(start), liveHeap()-before

	q.Add(timed)
	defer close(done)
	ctx, one := <-running, key("s7")
	for b.Loop() {
		must(fetch(ctx, one))
	}
	b.ReportMetric(float64(ready.Milliseconds()), "ms-to-ready")
	b.ReportMetric(float64(held)/1e6, "MB-held")
}

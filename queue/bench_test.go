package queue_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/queue"
)

// These benchmarks are for profiling. internal/e2e/benchmarks/queuebench has the peers.

func benchKeys(n, namespaces int) []types.NamespacedName {
	keys := make([]types.NamespacedName, n)
	for i := range keys {
		keys[i] = types.NamespacedName{Namespace: fmt.Sprint("namespace-", i%namespaces), Name: fmt.Sprint("object-", i)}
	}
	return keys
}

func filled(keys []types.NamespacedName, opts ...queue.Option) *queue.Queue[types.NamespacedName] {
	q := queue.New("bench", queue.WithReconciler(succeed[types.NamespacedName]), opts...)
	for _, key := range keys {
		q.Add(key)
	}
	return q
}

func BenchmarkBacklog(b *testing.B) {
	for _, size := range []struct{ keys, groups, workers int }{{1e5, 100, 1}, {1e5, 100, 8}, {1e5, 1e5, 1}, {1e6, 100, 1}} {
		b.Run(fmt.Sprintf("keys=%d/groups=%d/workers=%d", size.keys, size.groups, size.workers), func(b *testing.B) {
			keys := benchKeys(size.keys, size.groups)
			for b.Loop() {
				drain(filled(keys, queue.WithWorkers(size.workers)))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size.keys), "ns/key")
		})
	}
}

func BenchmarkAddWhileRunning(b *testing.B) {
	keys := benchKeys(1e5, 100)
	for _, workers := range []int{1, 8} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			q := filled(nil, queue.WithWorkers(workers))
			go func() { _ = q.Run(b.Context()) }()
			for b.Loop() {
				for _, key := range keys {
					q.Add(key)
				}
				_ = q.WaitIdle(b.Context())
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(keys)), "ns/key")
		})
	}
}

func BenchmarkAddToNewQueue(b *testing.B) {
	keys := benchKeys(1e4, 100)
	for _, workers := range []int{1, 8} {
		b.Run(fmt.Sprint("workers=", workers), func(b *testing.B) {
			for b.Loop() {
				q := filled(nil, queue.WithWorkers(workers))
				ctx, stop := context.WithCancel(b.Context())
				go func() { _ = q.Run(ctx) }()
				for _, key := range keys {
					q.Add(key)
				}
				_ = q.WaitIdle(ctx)
				stop()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(keys)), "ns/key")
		})
	}
}

func BenchmarkAddWaitingKey(b *testing.B) {
	keys := benchKeys(1024, 100)
	q := filled(keys)
	b.SetParallelism(2)
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			q.Add(keys[i%1024])
		}
	})
	b.ReportMetric(float64(b.Elapsed())/float64(b.N), "ns/key")
}

func BenchmarkInspectMillionKeys(b *testing.B) {
	q := filled(benchKeys(1e6, 100))
	b.Run("Snapshot", func(b *testing.B) {
		for b.Loop() {
			q.Snapshot(100)
		}
	})
	b.Run("Search", func(b *testing.B) {
		for b.Loop() {
			q.Search("object-12345", 100)
		}
	})
}

// BenchmarkIdleTasks reports the heap that a waiting key and its task take, less that of a bare
// goroutine which is blocked in the same way. Stacks are not on the heap.
func BenchmarkIdleTasks(b *testing.B) {
	keys := benchKeys(10_000, 100)
	var started sync.WaitGroup
	idle := func(ctx context.Context) (int, error) {
		done := ctx.Done()
		started.Done()
		<-done
		return 0, nil
	}
	measure := func(start func(context.Context, *sync.WaitGroup)) (bytes float64) {
		ctx, stop := context.WithCancel(b.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		before := liveHeap()
		started.Add(len(keys))
		start(ctx, &running)
		started.Wait()
		return float64(liveHeap()-before) / float64(len(keys))
	}
	bare := func(ctx context.Context, running *sync.WaitGroup) {
		for range keys {
			running.Go(func() { _, _ = idle(ctx) })
		}
	}
	measure(bare) // The runtime keeps the goroutines' descriptors for reuse.

	for b.Loop() {
		tasks := measure(func(ctx context.Context, running *sync.WaitGroup) {
			q := queue.New("bench", queue.WithReconciler(func(ctx context.Context, _ types.NamespacedName) error {
				_, err := queue.Task(ctx, "watch", 1, idle)
				return err
			}))
			for _, key := range keys {
				q.Add(key)
			}
			running.Go(func() { _ = q.Run(ctx) })
			_ = q.WaitIdle(ctx)
		})
		b.ReportMetric(tasks-measure(bare), "B/task")
	}
}

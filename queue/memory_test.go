package queue_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/queue"
)

func liveHeap() int {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// returnsMemory fails if the heap is much larger after f than before it. The bursts
// here take megabytes.
func returnsMemory(t *testing.T, f func() (keep any)) {
	t.Helper()
	before := liveHeap()
	keep := f()
	between(t, "bytes kept", liveHeap()-before, math.MinInt, 400_000)
	runtime.KeepAlive(keep)
}

func TestBurstsMemoryIsReturnedThoughAFewKeysRemain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		returnsMemory(t, func() any {
			r := newRig(t, func(_ context.Context, key int) error {
				if key%1000 == 0 {
					return queue.RequeueAfter(time.Hour)
				}
				return nil
			}, queue.WithFairness(func(key int) string { return fmt.Sprint(key) }))
			addRange(r, 0, 50_000)
			r.start()
			r.take()
			equal(t, "timers", r.Snapshot(0).Scheduled, 50)
			return r
		})
	})
}

func TestCancelledAndSpentTimersHoldNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		returnsMemory(t, func() any {
			r := newRig(t, succeed[int])
			r.start()
			for key := range 60_000 {
				r.AddAfter(key, time.Hour)
			}
			for key := range 30_000 {
				r.Cancel(key)
			}
			pass(time.Hour)
			r.take()
			return r
		})
	})
}

// The bubble fails the test if a goroutine is left.
func TestThousandLifeCyclesLeaveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		returnsMemory(t, func() any {
			for cycle := range 3000 {
				q := queue.New("cycle", queue.WithReconciler(slowly(time.Second, succeed[string])), queue.WithWorkers(2))
				for _, key := range []string{"a", "b", "c"} {
					q.Add(key)
				}
				q.AddAfter("d", time.Hour)
				if runFor := []time.Duration{0, ms, time.Minute}[cycle%3]; runFor > 0 {
					ctx, cancel := context.WithTimeout(t.Context(), runFor)
					equal(t, "Run", q.Run(ctx), nil)
					equal(t, "HasSynced", q.HasSynced(), runFor == time.Minute)
					cancel()
				}
			}
			synctest.Wait()
			return nil
		})
	})
}

func TestQueueHoldsNeitherObjectsNorErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type objectError struct {
			error
			obj *corev1.Pod
		}
		pod := &corev1.Pod{ObjectMeta: *object(1)}
		held := weak.Make(pod)
		r := newRig(t, func(context.Context, string) error { return objectError{errFailed, held.Value()} })
		r.AddObject(pod)
		r.AddFor("b", pod)
		r.start()
		runtime.KeepAlive(pod)
		runtime.GC()
		equal(t, "collected", held.Value() == nil, true)
	})
}

func TestRunsAllocateOnlyTheirContexts(t *testing.T) {
	ran := make(chan struct{})
	q := queue.New("test", queue.WithReconciler(func(context.Context, types.NamespacedName) error { ran <- struct{}{}; return nil }))
	meter.Read(q)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = q.Run(ctx) })
	defer running.Wait()
	defer cancel()

	pod := &corev1.Pod{ObjectMeta: *object(1)}
	equal(t, "allocations for 10 runs", testing.AllocsPerRun(100, func() {
		for range 10 {
			q.AddObject(pod)
			<-ran
		}
	}), 1)
}

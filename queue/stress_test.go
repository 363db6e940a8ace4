package queue_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

// The model test does one thing at a time. Here all happens at once, for the race detector.
func TestConcurrentUseLosesNoAddAndOverlapsNoRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 1000
		var added, seen [keys]atomic.Int64
		var running [keys]atomic.Bool
		var p topic
		q := queue.New("stress", queue.WithReconciler(func(ctx context.Context, key int) error {
			if running[key].Swap(true) {
				t.Errorf("%d runs twice at once", key)
			}
			defer running[key].Store(false)
			n := added[key].Load()
			runtime.Gosched()
			wrote(ctx, object(key))
			if key < 10 {
				p.fetch(ctx)
			}
			if key%3 == 0 && queue.Attempt(ctx) == 1 {
				return queue.RetryAfter(errFailed, 0)
			}
			seen[key].Store(n)
			return nil
		}), queue.WithWorkers(4), queue.WithFairness(func(key int) string { return fmt.Sprint(key % 700) }))

		var users sync.WaitGroup
		for seed := range uint64(4) {
			users.Go(func() {
				rng := rand.New(rand.NewPCG(seed, 0))
				for i := range 5000 {
					key := rng.IntN(keys)
					switch i % 500 {
					case 0:
						q.Search("1", 10)
						meter.Read(q)
						p.change(run.Change{})
						time.Sleep(ms)
					case 1, 2, 3:
						q.Cancel(key)
					case 4, 5, 6:
						q.AddAfter(key, ms)
					}
					added[key].Add(1)
					q.AddWithPriority(key, queue.Priority(rng.IntN(3)-1))
				}
			})
		}
		users.Go(func() {
			for range 10 {
				ctx, cancel := context.WithCancelCause(klog.NewContext(t.Context(), klog.Logger{}))
				time.AfterFunc(ms, func() { cancel(queue.ErrAbort) })
				if err := q.Run(ctx); err != nil {
					t.Error(err)
				}
			}
		})
		users.Wait()
		drain(q)

		equal(t, "damage", q.Damage(), nil)
		for key := range keys {
			equal(t, fmt.Sprint("adds seen by ", key), seen[key].Load(), added[key].Load())
		}
	})
}

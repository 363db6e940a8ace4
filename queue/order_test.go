package queue_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/queue"
)

func flood(r *rig[types.NamespacedName], namespace string, n int) {
	for i := range n {
		r.Add(types.NamespacedName{Namespace: namespace, Name: fmt.Sprint(i)})
	}
}

func TestHigherPriorityGoesFirstAndIsNeverLowered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[string])
		r.AddWithPriority("lowest", math.MinInt8)
		r.Add("backlog")
		r.Add("promoted")
		r.AddWithPriority("normal", queue.Normal)
		r.AddWithPriority("high", math.MaxInt8)
		r.AddWithPriority("high", queue.Low)
		r.AddWithPriority("promoted", queue.High)
		r.start()
		equal(t, "order", r.takeKeys(), []string{"high", "promoted", "normal", "lowest", "backlog"})
	})
}

func TestRetriesKeepTheirPriorityAndTimersAreNormal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, results(errFailed, queue.RequeueAfter(time.Hour)), retryEvery(time.Second))
		r.AddWithPriority("a", queue.High)
		stop := r.start()
		equal(t, "retry", r.status("a").Priority, queue.High)
		pass(time.Second)
		equal(t, "Run", stop(), nil)
		pass(time.Hour)
		equal(t, "timer", r.status("a").Priority, queue.Normal)
	})
}

func TestChangedKeyOvertakesTheBacklogAndRunsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(ms, succeed[int]))
		addRange(r, 0, 10_000)
		r.start()
		r.take()
		r.Add(9000)
		pass(time.Minute)
		keys := r.takeKeys()
		between(t, "dispatches before it", slices.Index(keys, 9000), 0, 1)
		equal(t, "runs", len(keys), 9999)
	})
}

func TestFreshKeysDoNotStarveTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(ms, succeed[int]))
		addRange(r, 0, 100)
		r.start()
		addRange(r, 100, 5000)
		pass(time.Minute)
		between(t, "dispatches before the last of the backlog", slices.Index(r.takeKeys(), 99), 900, 999)
	})
}

func TestEachLowerLevelGetsOneDispatchInTen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type key struct {
			priority queue.Priority
			n        int
		}
		r := newRig(t, succeed[key])
		for n := range 1000 {
			for p := queue.Low; p <= queue.High; p++ {
				r.AddWithPriority(key{p, n}, p)
			}
		}
		r.start()
		keys := r.takeKeys()
		for i := range 1000 {
			share := map[queue.Priority]int{}
			for _, k := range keys[i : i+10] {
				share[k.priority]++
			}
			between(t, "low", share[queue.Low], 1, 1)
			between(t, "normal", share[queue.Normal], 1, 2)
		}
	})
}

func TestFloodInOneNamespaceDoesNotDelayAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(ms, succeed[types.NamespacedName]))
		r.start()
		flood(r, "noisy", 10_000)
		r.take()
		flood(r, "quiet", 1)
		pass(2 * ms)
		equal(t, "it ran", slices.Contains(r.takeKeys(), types.NamespacedName{Namespace: "quiet", Name: "0"}), true)
	})
}

func TestLoneNamespaceUsesEveryWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(time.Second, succeed[types.NamespacedName]), queue.WithWorkers(8))
		r.start()
		flood(r, "only", 100)
		equal(t, "running", len(r.take()), 8)
	})
}

// Groups run dry at different times, so both the keys and the groups move in memory.
func TestGroupsTakeTurnsInOrderWhileTheQueueShrinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const groups = 3000
		r := newRig(t, succeed[int], queue.WithFairness(func(key int) string { return fmt.Sprint(key % groups) }))
		var want []int
		for key := range 4 * groups {
			if key < groups || key%groups%50 == 49 {
				want = append(want, key)
			}
		}
		for _, key := range slices.SortedStableFunc(slices.Values(want), func(a, b int) int { return a%groups - b%groups }) {
			r.Add(key)
		}
		r.start()
		equal(t, "order", r.takeKeys(), want)
	})
}

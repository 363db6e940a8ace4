package informer_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// These tests count work and allocations, which do not depend on the machine's speed.

// growsAtMost calls cost for a size and for ten times that, and compares the results.
func growsAtMost(t *testing.T, factor float64, size int, cost func(w *world, size int) int64) {
	t.Helper()
	var costs []int64
	for _, size := range []int{size, 10 * size} {
		inOneMode(t, func(w *world) { costs = append(costs, cost(w, size)) })
	}
	t.Logf("%d and %d cost %d and %d", size, 10*size, costs[0], costs[1])
	if costs[0] == 0 || float64(costs[1]) > factor*float64(costs[0]) {
		t.Errorf("want ten times the size to cost at most %v times as much", factor)
	}
}

// allocated returns the bytes that f, and all that follows from it, allocates.
func allocated(f func()) int64 {
	var before, after runtime.MemStats
	synctest.Wait()
	runtime.ReadMemStats(&before)
	f()
	synctest.Wait()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

// A countingSelector counts the objects that it is tried against.
type countingSelector struct {
	labels.Selector
	tries *atomic.Int64
}

func (s countingSelector) Matches(l labels.Labels) bool {
	s.tries.Add(1)
	return s.Selector.Matches(l)
}

func (s countingSelector) DeepCopySelector() labels.Selector { return s }

// fetchLists starts count keys, each of which fetches the list that its selector gives.
func (w *world) fetchLists(maps *informer.Informer[configMap], count int, selector func(n int) string) (tries, runs *atomic.Int64) {
	tries, runs = new(atomic.Int64), new(atomic.Int64)
	q := queue.New("q", queue.WithReconciler(func(ctx context.Context, n int) error {
		runs.Add(1)
		return errorOf(maps.FetchList(ctx, "ns", countingSelector{must(labels.Parse(selector(n))), tries}))
	}))
	for n := range count {
		q.Add(n)
	}
	w.start(q)
	return tries, runs
}

func ownChild(n int) string { return fmt.Sprint("app.kubernetes.io/component=child,parent=p", n) }

func TestAKeyThatListsItsOneChildByLabelReadsOnlyThat(t *testing.T) {
	growsAtMost(t, 10, 500, func(w *world, size int) int64 {
		for n := range size {
			w.put(fmt.Sprint("m", n), "1", ownChild(n))
		}
		tries, _ := w.fetchLists(watch(w, filter{}), size, ownChild)
		return tries.Load()
	})
}

func TestAnEventIsTriedOnlyAgainstTheSelectorsThatItMayMatch(t *testing.T) {
	growsAtMost(t, 1, 100, func(w *world, size int) int64 {
		tries, runs := w.fetchLists(watch(w, filter{}), size, ownChild)
		w.put("a", "1", ownChild(7))
		w.quiet()
		w.equal(runs.Load(), int64(size+1))
		return tries.Load()
	})
}

func TestSyncingTenTimesTheNamespacesCostsTenTimesAsMuch(t *testing.T) {
	growsAtMost(t, 12, 300, func(w *world, size int) int64 {
		return allocated(func() {
			watch(w, filter{Namespaces: informer.NewNamespaces(numbered("n", size)...)})
			w.start()
		})
	})
}

func TestAChangeToOneSelectedNamespaceCostsTheSameAmongMany(t *testing.T) {
	growsAtMost(t, 1.2, 100, func(w *world, size int) int64 {
		for _, name := range numbered("n", size) {
			w.enrol(name, true)
		}
		watch(w, filter{Namespaces: informer.SelectNamespaces(w.client, enrolled)})
		w.start()
		return allocated(func() {
			for n := range 50 {
				w.store(namespaces, parse(`{apiVersion: v1, kind: Namespace, metadata: {name: n1, labels: {enrolled: "true"}, annotations: {k: v%d}}}`, n))
			}
		})
	})
}

func TestManyObjectsThatLeaveAtOnceWakeEachKeyOnce(t *testing.T) {
	growsAtMost(t, 13, 150, func(w *world, size int) int64 {
		for _, name := range numbered("m", size) {
			w.put(name, "1", "k=x")
		}
		set := informer.NewNamespaces("ns")
		maps := watch(w, filter{Namespaces: set}, informer.Shared())
		_, runs := w.fetchLists(maps, size, func(int) string { return "k=x" })
		cost := allocated(func() { set.Set() })
		w.equal(runs.Load(), int64(2*size))
		return cost
	})
}

func TestTenTimesTheHandlersCostTenTimesAsMuch(t *testing.T) {
	growsAtMost(t, 15, 500, func(w *world, size int) int64 {
		maps := watch(w, filter{})
		w.start()
		return allocated(func() {
			var all []*informer.Registration
			for range size {
				all = append(all, maps.AddEventHandler(handler.ObjectHandler(func(configMap) {})))
			}
			for _, r := range all {
				r.Remove()
			}
		})
	})
}

func TestTenTimesTheInformersCostTenTimesAsMuch(t *testing.T) {
	for _, distinct := range []int{1, 1e6} {
		growsAtMost(t, 12, 200, func(w *world, size int) int64 {
			return allocated(func() {
				for _, i := range w.startInformers(size, distinct) {
					i.Close()
				}
			})
		})
	}
}

// startInformers runs count informers, which have at most the given number of different filters.
func (w *world) startInformers(count, distinct int) (all []*informer.Informer[configMap]) {
	for n := range count {
		all = append(all, watch(w, filter{Namespace: fmt.Sprint("n", n%distinct)}))
	}
	w.start()
	return all
}

// BenchmarkManyInformers makes, syncs and closes informers. The time for each must not grow with their number.
func BenchmarkManyInformers(b *testing.B) {
	for _, count := range []int{500, 5000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			cluster := informertest.NewCluster(b)
			for b.Loop() {
				client := cluster.Client()
				var all []*informer.Informer[configMap]
				for n := range count {
					all = append(all, informer.NewFiltered(client, filter{Namespace: fmt.Sprint("n", n)}))
				}
				stop := cluster.Run(client)
				cluster.Settle()
				for _, i := range all {
					i.Close()
				}
				stop()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/informer")
		})
	}
}

package main

import (
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconq/reconq/internal/e2e/harness"
)

const heapRow, getRow = "Heap for each object, B", "Get, µs"

// sample returns the keys to read, at random. There are too many for their objects to
// stay in the processor's cache, as they would not in a controller.
func sample(count int, keyOf func(n int) types.NamespacedName) []types.NamespacedName {
	keys := make([]types.NamespacedName, count)
	for n := range keys {
		keys[n] = keyOf(seeded(6, n).IntN(count))
	}
	return keys
}

// heapPerPod measures what a Pod costs to hold and to read, and draws the chart.
func heapPerPod(m *podMaker) {
	var panels []panel
	count := scaled(10_000)
	for _, f := range []fleet{uniform, varied} {
		d := m.pods(f, count)
		keys := sample(count, func(n int) types.NamespacedName { return d.items[n].key })
		t := newTable(fmt.Sprintf("%s Pods in %s (%s B each as protobuf)", whole(count), f.name, figure(d.meanSize())), everyone...)
		t.measure(1, func(c contender, record func(string, float64)) {
			_, p, _, stop := serve(d, harness.Streaming, job{contender: c, Index: byNode})
			defer stop()
			record(heapRow, p.settle().Settled/float64(count))
			record(getRow, p.time("Get", keys))
		})
		t.print()
		panels = append(panels, panel{f.name, t})
	}
	if *chartPath != "" && *size == 1 && *who == "" {
		check(os.WriteFile(*chartPath, chart(count, panels), 0o644))
	}
}

// randomSecrets measures the cache on data that does not compress.
func randomSecrets(*podMaker) {
	t := newTable("Heap for each Secret of random data, B", plain, shared, clientGo)
	for _, size := range []int{32, 1 << 10, 2 << 10, 4 << 10, 7 << 10, 8 << 10, 32 << 10, 256 << 10} {
		d := secrets(max(scaled(min(5000, 100<<20/size)), 1), size)
		t.measure(1, func(c contender, record func(string, float64)) {
			_, p, _, stop := serve(d, harness.Streaming, job{contender: c})
			defer stop()
			record(fmt.Sprintf("%s of %s B", whole(len(d.items)), whole(size)), p.settle().Settled/float64(len(d.items)))
		})
	}
	t.print()
}

// churn measures whether memory creeps as Pods change, and falls as they go.
func churn(m *podMaker) {
	const turnovers = 4
	count := scaled(6000)
	all := m.pods(varied, (1+turnovers)*count)
	t := newTable(fmt.Sprintf("Heap under churn, MB: %s Pods in %s", whole(count), varied.name), plain, shared, clientGoStripped)
	t.measure(1, func(c contender, record func(string, float64)) {
		held := all.items[:count]
		s, p, _, stop := serve(dataset{all.resource, held}, harness.Streaming, job{contender: c, Index: byNode, MaxEdits: (2 + 3*turnovers) * count})
		defer stop()
		var want Counts
		send := func(t watch.EventType, items []item) {
			if s.send(t, items); t == watch.Deleted {
				want.Gone += len(items)
			} else {
				want.Edits += len(items)
			}
			p.await(want)
		}
		record("After the sync", p.settle().Settled/mb)
		send(watch.Modified, held)
		record("After editing each", p.settle().Settled/mb)
		for turn := 1; turn <= turnovers; turn++ {
			fresh := all.items[turn*count:][:count]
			for from := 0; from < count; from += 100 {
				to := min(from+100, count)
				send(watch.Added, fresh[from:to])
				send(watch.Deleted, held[from:to])
			}
			held = fresh
			record(fmt.Sprint("After replacing every workload, turn ", turn), p.settle().Settled/mb)
		}
		send(watch.Deleted, held[count/10:])
		record("After deleting nine in ten", p.settle().Settled/mb)
		send(watch.Deleted, held[:count/10])
		record("After deleting the rest", p.settle().Settled/mb)
	})
	t.print()
}

// peaks measures the live heap while a cache fills and refills.
func peaks(m *podMaker) {
	pods := m.pods(uniform, scaled(10_000))
	peakOf(whole(len(pods.items))+" Pods", pods, job{Index: byNode})
	large := secrets(scaled(30_000), 20_000)
	peakOf(whole(len(large.items))+" Secrets of 20 kB, whose data a transform drops", large, job{Trim: true})
}

func peakOf(what string, d dataset, j job) {
	const pageSize = 500
	count := len(d.items)
	// controller-runtime's cache is client-go's.
	t := newTable(fmt.Sprintf("Peak live heap, MB: %s (a page is %s MB)", what, figure(pageSize*d.meanSize()/mb)), plain, shared, clientGoStripped)
	for _, mode := range []harness.Mode{harness.Listing, harness.Streaming} {
		t.measure(1, func(c contender, record func(string, float64)) {
			j.contender, j.TrackPeak, j.MaxEdits = c, true, 1+count
			s, p, _, stop := serve(d, mode, j)
			defer stop()
			heap := p.settle()
			record("Settled", heap.Settled/mb)
			record("Sync, "+paths[mode], heap.Peak/mb)
			s.expire(s.items[count-1:])
			p.await(Counts{Edits: 1})
			record("Relist with one object changed, "+paths[mode], p.settle().Peak/mb)
			s.expire(s.items)
			p.await(Counts{Edits: 1 + count})
			record("Relist with all changed, "+paths[mode], p.settle().Peak/mb)
		})
	}
	t.print()
}

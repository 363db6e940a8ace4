package main

import (
	"fmt"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// scale measures a controller at a tenth of Kubernetes' limit on Pods, and at it.
func scale(m *podMaker) {
	all := m.pods(uniform, scaled(150_000))
	tenth := dataset{all.resource, all.items[:len(all.items)/10]}
	atScale(tenth, *rounds, len(tenth.items))
	atScale(all, 1, len(tenth.items))
}

func atScale(d dataset, rounds, edits int) {
	t := newTable(fmt.Sprintf("%s Pods from a synthetic source (median of %d)", whole(len(d.items)), rounds), everyone...)
	t.measure(rounds, func(c contender, record func(string, float64)) {
		s, p, synced, stop := serve(d, harness.Streaming, job{contender: c, Index: byNode, MaxEdits: edits})
		defer stop()
		heap := call[Heap](p, "Settle", rounds)
		record("Time to sync, s", synced.FirstRun)
		record("Time until all are reconciled, s", synced.Elapsed)
		record("CPU until then, s", synced.CPU)
		record("Peak RSS until then, MB", synced.PeakRSS/mb)
		record("Settled heap, MB", heap.Settled/mb)
		record("CPU for one GC cycle, ms", heap.GCCost/ms)

		before := p.await(Counts{})
		s.send(watch.Modified, s.items[:edits])
		record("CPU for each of "+whole(edits)+" edits, µs", (p.await(Counts{Edits: edits}).CPU-before.CPU)/float64(edits)/us)
	})
	t.print()
}

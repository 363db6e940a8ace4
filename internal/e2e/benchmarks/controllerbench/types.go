package main

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// A shape is one sort of object, as one Go type holds it.
type shape struct {
	name         string
	generate     func() dataset
	unstructured bool
}

// shapes applies the -shapes flag.
func shapes(m *podMaker) (chosen []shape) {
	usual, large := scaled(6000), max(scaled(150), 20)
	both := func(name string, generate func() dataset) []shape {
		return []shape{{name + ", typed", generate, false}, {name + ", Unstructured", generate, true}}
	}
	all := []shape{{name: "Pods", generate: func() dataset { return m.pods(uniform, usual) }}}
	all = append(all, both("Custom objects with a Pod's fields", func() dataset { return m.workloads(usual) })...)
	all = append(all, both("Routers", func() dataset { return routers(usual, 20) })...)
	all = append(all, shape{name: "Small ConfigMaps", generate: func() dataset { return configMaps(4*usual, 100, 0) }})
	all = append(all, both("Small Routers", func() dataset { return routers(4*usual, 1) })...)
	all = append(all, shape{name: "Large ConfigMaps", generate: func() dataset { return configMaps(4*large, 200_000, 0) }})
	all = append(all, shape{name: "Large ConfigMaps that repeat themselves", generate: func() dataset { return configMaps(4*large, 200_000, 200) }})
	all = append(all, both("Large Routers", func() dataset { return routers(large, 1000) })...)
	for _, s := range all {
		if regexp.MustCompile(*which).MatchString(s.name) {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

func (s shape) title(d dataset) string {
	return fmt.Sprintf("%s: %s of %s B (median of %d)", s.name, whole(len(d.items)), whole(int(d.meanSize())), *rounds)
}

// eachType measures a whole controller, with no index, through a first list and one change of
// each object. Its reconciler gets the object after each event.
func eachType(m *podMaker) {
	for _, sh := range shapes(m) {
		d := sh.generate()
		count := len(d.items)
		t := newTable(sh.title(d), plain, clientGoStripped, managerStripped, bridged)
		t.measure(*rounds, func(c contender, record func(string, float64)) {
			s, p, _, stop := serve(d, harness.Streaming, job{contender: c, Unstructured: sh.unstructured, MaxEdits: count})
			defer stop()
			s.send(watch.Modified, s.items)
			record("CPU for each event, µs", p.await(Counts{Edits: count}).CPU/float64(2*count)/us)
			record(heapRow, p.settle().Settled/float64(count))
		})
		t.print()
	}
}

// eachCall measures the calls that a reconciler makes of a cache.
func eachCall(m *podMaker) {
	for _, sh := range shapes(m) {
		d := sh.generate()
		keys := sample(len(d.items), func(n int) types.NamespacedName { return d.items[n].key })
		t := newTable("CPU for a call, µs. "+sh.title(d), plain, managerStripped, bridged)
		t.measure(*rounds, func(c contender, record func(string, float64)) {
			_, p, _, stop := serve(d, harness.Streaming, job{contender: c, Unstructured: sh.unstructured, Index: byWorkload})
			defer stop()
			perNamespace := max(len(keys)/namespaces, replicas)
			record("Get", p.time("Get", keys))
			record("Fetch, or the peer's Get", p.time("Fetch", keys))
			record(fmt.Sprint("List of a namespace's ", perNamespace), p.time("List", keys[:max(len(keys)/perNamespace, 1)]))
			record(fmt.Sprint("Lookup of ", replicas), p.time("Lookup", keys[:len(keys)/replicas]))
			record("Modify, or CreateOrUpdate, that changes nothing", p.time("Modify", keys[:len(keys)/10]))
		})
		t.print()
	}
}

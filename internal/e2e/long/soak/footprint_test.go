//go:build soak

package soak

import (
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// What a replica may gain without having leaked.
const (
	spareGoroutines = 2
	spareFiles      = 8         // idle connections
	spareHeap       = 512 << 10 // buffers, and tables that are built on first use
)

// A footprint is what a replica holds at rest.
type footprint struct {
	goroutines int // less two for each open file, which is what an idle connection has
	files      int
	heap       int // live bytes
}

// footprint takes the least of each figure over three collections, which the
// garbage of its own scrapes brings about. The second empties sync.Pools.
func (r *replica) footprint() footprint {
	const collections = "go_gc_duration_seconds_count"
	f := footprint{math.MaxInt, math.MaxInt, math.MaxInt}
	m := r.scrape()
	for enough := m.sum(collections) + 3; m.sum(collections) < enough; {
		m = r.scrape()
		f.goroutines = min(f.goroutines, int(m.sum("go_goroutines")))
		f.files = min(f.files, int(m.sum("process_open_fds")))
		f.heap = min(f.heap, int(m.sum("go_memstats_heap_alloc_bytes")))
	}
	r.t.Logf("the %s has %d goroutines, %d open files and %d KiB of heap", r.name, f.goroutines, f.files, f.heap>>10)
	f.goroutines -= 2 * f.files
	return f
}

func (f footprint) checkAgainst(t *testing.T, before footprint, name string) {
	t.Helper()
	goroutines, files, heap := f.goroutines-before.goroutines, f.files-before.files, f.heap-before.heap
	if goroutines > spareGoroutines || files > spareFiles || heap > spareHeap {
		t.Errorf("the %s has gained %d goroutines apart from connections, %d open files and %d KiB of heap", name, goroutines, files, heap>>10)
	}
}

// metrics is one scrape, in Prometheus's text format.
type metrics struct {
	t    *testing.T
	text string
}

func (r *replica) scrape() metrics { return metrics{r.t, r.get("/metrics")} }

// uncompressed does not ask for gzip, whose writer would add 900 kB to the heap that a scrape measures.
var uncompressed = &http.Client{Transport: &http.Transport{DisableCompression: true}}

func (r *replica) get(route string) string {
	resp, err := uncompressed.Get(r.monitor + route)
	if err != nil {
		r.t.Fatalf("the %s: %v", r.name, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		r.t.Fatalf("the %s: %s: %s, %v", r.name, route, resp.Status, err)
	}
	return string(body)
}

// sum adds up the series that have a name, or a name and labels. There must be one.
func (m metrics) sum(name string) (total float64) {
	found := false
	for line := range strings.Lines(m.text) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			fields := strings.Fields(line)
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			if err != nil {
				m.t.Fatal(err)
			}
			total, found = total+value, true
		}
	}
	if !found {
		m.t.Fatalf("/metrics has no %s", name)
	}
	return total
}

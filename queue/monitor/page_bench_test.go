package monitor_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"
)

// BenchmarkAMillionKeys times each route over a long queue, and how long an Add
// takes meanwhile.
func BenchmarkAMillionKeys(b *testing.B) {
	q := idleQueue("web")
	m := monitorOf(q)
	for i := range 1_000_000 {
		q.Add(fmt.Sprintf("team-%d/object-%d", i%1000, i))
	}
	for _, route := range []struct{ name, target string }{
		{"metrics", "/metrics"}, {"page", "/debug/queues"}, {"search", "/debug/queues?key=object-765432"},
	} {
		b.Run(route.name, func(b *testing.B) {
			var adds []time.Duration
			var adding sync.WaitGroup
			stop := make(chan struct{})
			adding.Go(func() {
				for tick := time.Tick(time.Millisecond); ; <-tick {
					began := time.Now()
					q.Add("team-0/object-0")
					adds = append(adds, time.Since(began))
					select {
					case <-stop:
						return
					default:
					}
				}
			})
			for b.Loop() {
				if w := get(m, route.target); w.Code != http.StatusOK {
					b.Errorf("status %d", w.Code)
				}
			}
			close(stop)
			adding.Wait()
			slices.Sort(adds)
			b.ReportMetric(float64(adds[len(adds)*99/100].Microseconds()), "p99-add-µs")
			b.ReportMetric(float64(adds[len(adds)-1].Microseconds()), "max-add-µs")
		})
	}
}

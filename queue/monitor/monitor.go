// Package monitor shows a controller to Prometheus, to the kubelet and to people.
//
//	m := monitor.New(monitor.Config{Client: client, Queues: []monitor.Queue{q}})
//	go http.Serve(listener, m)
//	return client.Run(ctx, q)
//
// Serve it beside Client.Run, not as a runner, so that it answers during a slow
// first list. It has these routes, all read-only:
//
//	/metrics       the Monitor's series, and the Go runtime's and the process's
//	/healthz       200 for as long as the process can answer
//	/readyz        200 once the caches have synced, on a standby too; else 503 and why
//	/debug/queues  a page that says why each key runs or waits
//
// The page takes ?key=TEXT to search, ?limit=N for up to 1,000 keys a queue in
// place of 100, and ?format=json.
//
// There is no authentication, and the page shows keys and errors' text. Listen on
// loopback, or limit who can reach the port.
package monitor

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/queue"
)

// Config says what to show. Every field is optional.
type Config struct {
	// Client's informers are shown, later ones too, and decide readiness.
	// Without one, the process is always ready.
	Client *informer.Client

	// Queues must have different names.
	Queues []Queue

	// Leader is nil without leader election. A nil *lease.Leader will do.
	Leader Leader
}

// A Queue is a [*queue.Queue] with any type of key. Another type can implement it
// only by embedding one.
type Queue interface {
	Search(text string, maxKeys int) queue.Snapshot
	tapped
}

type tapped = meter.Tapped

// A Leader is a *lease.Leader, named by its methods so that a controller without
// leader election need not link it.
type Leader interface {
	Lease() string // "namespace/name"
	IsLeader() bool
	Err() error
}

// A Monitor is an [http.Handler], and a [prometheus.Collector] for those who have
// a registry of their own. It starts nothing and registers nothing globally.
type Monitor struct {
	config      Config
	routes      http.ServeMux
	searching   chan struct{} // holds a token during a search, which reads every key
	watchErrors tally
}

// New returns a Monitor, and turns on the queues' measurements: call it before
// they run. It panics if a queue is nil, or its name is taken or is not UTF-8.
func New(c Config) *Monitor {
	if v := reflect.ValueOf(c.Leader); v.Kind() == reflect.Pointer && v.IsNil() {
		c.Leader = nil
	}
	c.Queues = slices.Clone(c.Queues)
	taken := map[string]bool{}
	for i, q := range c.Queues {
		if q == nil {
			panic(fmt.Sprintf("monitor: Config.Queues[%d] is nil", i))
		}
		name := meter.Read(q).Name
		switch {
		case taken[name]:
			panic(fmt.Sprintf("monitor: two of Config.Queues are named %q", name))
		case !utf8.ValidString(name):
			panic(fmt.Sprintf("monitor: the name of Config.Queues[%d], %q, is not UTF-8", i, name))
		}
		taken[name] = true
	}
	m := &Monitor{config: c, searching: make(chan struct{}, 1)}

	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	m.routes.HandleFunc("GET /healthz", serveLiveness)
	m.routes.HandleFunc("GET /readyz", m.serveReadiness)
	m.routes.HandleFunc("GET /debug/queues", m.servePage)
	m.routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "debug/queues") // relative, so that it survives a path prefix
		w.WriteHeader(http.StatusFound)
	})
	return m
}

// ServeHTTP serves the routes that the package's overview lists.
func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	m.routes.ServeHTTP(w, r)
}

func (m *Monitor) informers() []informer.Status {
	if m.config.Client == nil {
		return nil
	}
	return m.config.Client.Snapshot()
}

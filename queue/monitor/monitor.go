// Package monitor shows a controller to Prometheus, to the kubelet and to people.
//
//	m := monitor.New(monitor.Config{Client: client, Queues: []monitor.Queue{q}})
//	go http.Serve(listener, m)
//	return client.Run(ctx, q)
//
// Serve it beside Client.Run, not as a runner, so that it answers during a slow
// first list. It has these routes, all read-only:
//
//	/metrics       the series of the Monitor, the Go runtime, the process and Config.Collectors
//	/healthz       200 for as long as the process can answer
//	/readyz        200 once the caches have synced and the replica could lead; else 503 and why
//	/debug/queues  a page that says why each key runs or waits
//	/debug/pprof/  the Go runtime's profiles, for go tool pprof
//
// The page takes ?key=TEXT to search, ?limit=N for up to 1,000 keys a queue in
// place of 100, and ?format=json.
//
// The page shows keys and errors' text, so it and the profiles answer only loopback
// peers unless Config.AllowPage says otherwise. The probes and the metrics answer anyone.
package monitor

import (
	"fmt"
	"net/http"
	"reflect"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/queue"
)

// Config says what to show. Every field is optional.
type Config struct {
	// Client's informers are shown, later ones too, and its requests are counted.
	Client *informer.Client

	// Queues must have different names. [Monitor.AddQueue] adds more.
	Queues []Queue

	// Leader is nil without leader election. A nil *lease.Leader will do.
	Leader Leader

	// Collectors are served on /metrics too, but are no part of [Monitor.Collect]. The Go
	// runtime's and the process's are there already. One that fails is logged, and the
	// scrape goes on without the series that failed.
	Collectors []prometheus.Collector

	// Ready replaces the default test of readiness, which is that Client has synced and that
	// Leader could lead. To add to that test, call their HasSynced and Ready in yours. It is
	// called, concurrently, for each request for /readyz or the page, and must not block.
	Ready func() error

	// AllowPage says who may see /debug/queues, /debug/pprof/ and the details after the first
	// line of /readyz. Others get a 403 for the first two. It is called concurrently.
	//
	// The default admits what kubectl port-forward sends: a request from 127.0.0.1 or ::1, for localhost
	// or a loopback address, with no header such as Forwarded or X-Forwarded-For. It cannot tell that from a
	// request in which a proxy in the same Pod, or that proxy's client, has set the Host to localhost.
	// On a Unix socket it admits nobody.
	AllowPage func(*http.Request) bool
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
	Ready() error // By default the replica is not ready while this fails.
}

// A Monitor is an [http.Handler], and a [prometheus.Collector] for those who have
// a registry of their own. It starts nothing and registers nothing globally.
type Monitor struct {
	config    Config // without its Queues and Collectors
	own       *cluster
	others    clusterSet
	routes    http.ServeMux
	searching chan struct{} // holds a token during a search, which reads every key
}

// New returns a Monitor, and turns on the queues' measurements: call it before
// they run. It panics if a queue is nil, or its name is taken or is not UTF-8, and
// if a collector is nil, is invalid or repeats another's series.
func New(c Config) *Monitor {
	if isNil(c.Leader) {
		c.Leader = nil
	}
	if c.AllowPage == nil {
		c.AllowPage = fromLoopback
	}
	m := &Monitor{config: c, own: newCluster("", Cluster{Client: c.Client, Queues: c.Queues}), searching: make(chan struct{}, 1)}
	m.config.Queues, m.config.Collectors = nil, nil
	m.others.byName = map[string]*cluster{}

	m.routes.Handle("GET /metrics", m.metricsHandler(c.Collectors))
	m.routes.HandleFunc("GET /healthz", serveLiveness)
	m.routes.HandleFunc("GET /readyz", m.serveReadiness)
	m.routes.HandleFunc("GET /debug/queues", m.restricted(m.servePage))
	m.routes.HandleFunc("GET /debug/pprof/{$}", m.restricted(serveProfileList))
	m.routes.HandleFunc("GET /debug/pprof/profile", m.restricted(serveCPUProfile))
	m.routes.HandleFunc("GET /debug/pprof/{name}", m.restricted(serveProfile))
	m.routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "debug/queues") // relative, so that it survives a path prefix
		w.WriteHeader(http.StatusFound)
	})
	return m
}

func (m *Monitor) metricsHandler(users []prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, &m.others, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mustRegister(registry, users)
	// By default, one collector's error would replace all the series with its text.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, ErrorLog: klog.NewStandardLogger("WARNING")})
}

func mustRegister(registry *prometheus.Registry, users []prometheus.Collector) {
	for i, c := range users {
		if isNil(c) {
			panic(fmt.Sprintf("monitor: Config.Collectors[%d] is nil", i))
		}
		if err := registry.Register(c); err != nil {
			panic(fmt.Sprintf("monitor: Config.Collectors[%d]: %v", i, err))
		}
	}
}

// isNil reports whether v is nil, or holds a nil pointer.
func isNil(v any) bool {
	value := reflect.ValueOf(v)
	return v == nil || value.Kind() == reflect.Pointer && value.IsNil()
}

// ServeHTTP serves the routes that the package's overview lists.
//
// Those who may see the page also get the details of /readyz: the error, each informer that holds up
// the start, and any handler that is stuck. Neither a stuck handler nor an unavailable Optional
// informer makes a replica unready.
//
// The page runs no script and loads nothing else. It shows the keys of a queue's Snapshot, so a key
// that succeeded and waits for nothing soon disappears. A run is tagged "slow" after a minute, and a
// key in a loop "looping". Keys, causes, errors and the text of a search are limited to 2,048 bytes.
// The limit parameter also bounds the informers, and "Accept: application/json" is the same as
// format=json. Listing costs the same however long a queue is. A search reads every key, and waits for
// any other search to end.
func (m *Monitor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	m.routes.ServeHTTP(w, r)
}

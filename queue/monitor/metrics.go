package monitor

import (
	"math"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/meter"
)

// The series without the reconq prefix have the names and labels that Kubernetes'
// own components give them. No label holds a key, a namespace or a selector.
var (
	depth      = describe("workqueue_depth", "Keys that are ready to run.", "name")
	adds       = describe("workqueue_adds_total", "Times that a key became ready. Merged adds do not count.", "name")
	retries    = describe("workqueue_retries_total", "Failures that called for a retry.", "name")
	waited     = describe("workqueue_queue_duration_seconds", "Time from a key becoming ready to its run.", "name")
	worked     = describe("workqueue_work_duration_seconds", "Length of runs.", "name")
	unfinished = describe("workqueue_unfinished_work_seconds", "Ages of the runs in progress, added up.", "name")
	longest    = describe("workqueue_longest_running_processor_seconds", "Age of the oldest run in progress.", "name")

	reconciles = describe("reconq_reconcile_total", "Finished runs, by outcome.", "name", "outcome")
	lasted     = describe("reconq_reconcile_duration_seconds", "Length of runs, by outcome.", "name", "outcome")
	keys       = describe("reconq_queue_keys", "Keys in each state.", "name", "state")
	workers    = describe("reconq_queue_workers", "Runs that may be in progress at once.", "name")

	objects     = describe("reconq_informer_objects", "Objects that the resource's informers hold, added up.", "resource")
	unreadable  = describe("reconq_informer_unreadable_objects", "Objects that the resource's informers could not read.", "resource")
	synced      = describe("reconq_informer_synced", "1 if all the resource's informers have synced.", "resource")
	healthy     = describe("reconq_informer_healthy", "1 if none of the resource's informers is failing. A missing optional resource is no failure.", "resource")
	backlog     = describe("reconq_informer_handler_backlog", "Events that wait for the resource's handlers.", "resource")
	handling    = describe("reconq_informer_longest_running_handler_seconds", "Age of the oldest call in progress of the resource's handlers.", "resource")
	watchErrors = describe("reconq_informer_watch_errors_total", "Failed lists and watches.", "resource")

	leading = describe("leader_election_master_status", "1 if this replica holds the Lease.", "name")

	requests  = describe("rest_client_requests_total", "Requests to the API server, by status code, method and host.", "code", "method", "host")
	requested = describe("rest_client_request_duration_seconds", "Length of requests to the API server, other than watches.", "verb", "host")
)

// The histograms' bounds, in seconds. Each is one of meter.Bounds, to the nanosecond.
var (
	// The powers of ten are computed as Kubernetes computes them. Its rounding errors, such
	// as 9.999999999999999e-06, are in the le labels by which queries join histograms.
	queueBuckets   = append(prometheus.ExponentialBuckets(10e-9, 10, 12), 0.005, 0.025, 0.05, 0.25, 0.5, 2.5, 5, 30, 60)
	requestBuckets = []float64{0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60}
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// Describe implements [prometheus.Collector]. A registry that has another
// library's workqueue or rest_client series refuses these: register the Monitor
// there through [prometheus.WrapRegistererWithPrefix].
func (m *Monitor) Describe(out chan<- *prometheus.Desc) {
	m.own.Describe(out)
	out <- leading
}

func (*cluster) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		depth, adds, retries, waited, worked, unfinished, longest,
		reconciles, lasted, keys, workers,
		objects, unreadable, synced, healthy, backlog, handling, watchErrors,
		requests, requested,
	} {
		out <- d
	}
}

// Collect implements [prometheus.Collector]. Its cost does not grow with the
// number of keys.
//
// The workqueue, rest_client and leader_election series have the names, labels and buckets of
// Kubernetes' own components. Merged adds count once, and a timer is not a retry. A run's duration has
// a series only for the outcomes that have occurred, and the outcome "interrupted" means a stop or a
// lost Lease. The counts of a resource's informers are added up, even where the informers share a
// cache.
//
// The rest_client series count the requests of the informer.Client, each retry included, but not those
// for the Lease or for Events. The code is "<error>" if there was no response. A request's duration
// lasts to the end of its response, and watches have none.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	m.own.Collect(out)
	if l := m.config.Leader; l != nil {
		out <- flag(leading, l.IsLeader(), path.Base(l.Lease()))
	}
}

func (c *cluster) Collect(out chan<- prometheus.Metric) {
	for _, q := range c.queues.all() {
		collectQueue(out, q)
	}
	for name, r := range c.watchErrors.resources(c.informers) {
		out <- gauge(objects, r.objects, name)
		out <- gauge(unreadable, r.unreadable, name)
		out <- flag(synced, !r.syncing, name)
		out <- flag(healthy, !r.failing, name)
		out <- gauge(backlog, r.backlog, name)
		out <- gauge(handling, r.handlerTime.Seconds(), name)
		out <- counter(watchErrors, r.errorsEver, name)
	}
	if c.client != nil {
		collectRequests(out, meter.Read(c.client))
	}
}

func collectRequests(out chan<- prometheus.Metric, totals meter.RequestTotals) {
	host := strings.ToValidUTF8(totals.Host, "?")
	for result, n := range totals.Results {
		code := "<error>"
		if result.Code != 0 {
			code = strconv.Itoa(result.Code)
		}
		out <- counter(requests, n, code, result.Method, host)
	}
	for method, durations := range totals.Durations {
		out <- histogram(requested, requestBuckets, &durations, method, host)
	}
}

func collectQueue(out chan<- prometheus.Metric, q Queue) {
	r := meter.Read(q)
	var all meter.Histogram
	for outcome := range meter.Outcomes {
		runs := &r.Runs[outcome]
		all.Merge(runs)
		out <- counter(reconciles, runs.Count, r.Name, outcome.String())
		if runs.Count > 0 { // each costs two dozen series
			out <- histogram(lasted, queueBuckets, runs, r.Name, outcome.String())
		}
	}
	out <- gauge(depth, r.Depth, r.Name)
	out <- counter(adds, r.Adds, r.Name)
	out <- counter(retries, r.Retries, r.Name)
	out <- histogram(waited, queueBuckets, &r.Waits, r.Name)
	out <- histogram(worked, queueBuckets, &all, r.Name)
	out <- gauge(unfinished, r.Unfinished.Seconds(), r.Name)
	out <- gauge(longest, r.Longest.Seconds(), r.Name)

	s := q.Search("", 0)
	out <- gauge(workers, s.Workers, r.Name)
	for _, c := range countsOf(s) {
		out <- gauge(keys, c.Keys, r.Name, string(c.State))
	}
}

// A resource sums up the informers of one resource.
type resource struct {
	objects, unreadable int
	syncing, failing    bool
	backlog             int
	handlerTime         time.Duration
	errorsOpen          uint64 // of the informers that are open now
	errorsEver          uint64 // of closed ones too
}

// A tally remembers the last scrape. Closing an informer takes its errors out of
// the sum, and Prometheus would read a counter that falls as a restart.
type tally struct {
	mu   sync.Mutex
	last map[string]resource
}

func (t *tally) resources(informers func() []informer.Status) map[string]resource {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := map[string]resource{}
	for _, s := range informers() {
		name := strings.ToValidUTF8(s.Resource, "?")
		r := now[name]
		r.objects += s.Objects
		r.unreadable += s.Unreadable
		r.syncing = r.syncing || !s.Synced
		r.failing = r.failing || s.Err != nil && !s.Absent
		r.backlog += s.Backlog
		r.handlerTime = max(r.handlerTime, s.HandlerTime)
		r.errorsOpen += s.WatchErrors
		last := t.last[name]
		r.errorsEver = last.errorsEver + max(r.errorsOpen, last.errorsOpen) - last.errorsOpen
		now[name] = r
	}
	t.last = now
	return now
}

func gauge[N int | float64](d *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
}

func flag(d *prometheus.Desc, set bool, labels ...string) prometheus.Metric {
	if set {
		return gauge(d, 1, labels...)
	}
	return gauge(d, 0, labels...)
}

func counter(d *prometheus.Desc, value uint64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(value), labels...)
}

func histogram(d *prometheus.Desc, bounds []float64, h *meter.Histogram, labels ...string) prometheus.Metric {
	buckets := make(map[float64]uint64, len(bounds))
	for _, bound := range bounds {
		buckets[bound] = h.AtMost(time.Duration(math.Round(bound * float64(time.Second))))
	}
	return prometheus.MustNewConstHistogram(d, h.Count, h.Seconds, buckets, labels...)
}

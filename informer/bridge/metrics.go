package bridge

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/reconq/reconq/queue/monitor"
)

// queueMetrics returns the process's one collector, since controller-runtime has one registry.
var queueMetrics = sync.OnceValue(func() *collector {
	c := &collector{descs: descsOf(metrics.Registry), queues: map[string]prometheus.Gatherer{}}
	metrics.Registry.MustRegister(c)
	return c
})

// A collector shows queues under the series of controller-runtime's controllers.
type collector struct {
	descs []*prometheus.Desc // controller-runtime's, since a scrape fails if one name has two help texts

	mu     sync.Mutex
	queues map[string]prometheus.Gatherer // from measure
}

// descsOf returns the descriptions of all that a registry holds.
func descsOf(registry prometheus.Registerer) (descs []*prometheus.Desc) {
	all, ok := registry.(prometheus.Collector)
	if !ok {
		return nil
	}
	described := make(chan *prometheus.Desc)
	go func() {
		defer close(described)
		all.Describe(described)
	}()
	for d := range described {
		descs = append(descs, d)
	}
	return descs
}

// measure turns on q's measurements, and returns its own series.
func measure(q monitor.Queue) prometheus.Gatherer {
	own := prometheus.NewRegistry()
	own.MustRegister(monitor.New(monitor.Config{Queues: []monitor.Queue{q}}))
	return own
}

// show adds a queue until hide is called. Of several with one name, only the first is shown.
func (c *collector) show(name string, own prometheus.Gatherer) (hide func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queues[name] != nil {
		return func() {}
	}
	c.queues[name] = own
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.queues, name)
	}
}

// Describe sends nothing. A registry would refuse a second collector that declared these series.
func (c *collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, own := range c.queues {
		families, err := own.Gather()
		if err != nil {
			out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
			continue
		}
		s := scrape{descs: c.descs, out: out, queue: name, own: map[string][]*dto.Metric{}}
		for _, f := range families {
			s.own[f.GetName()] = f.GetMetric()
		}
		s.sendWorkqueue()
		s.sendController()
	}
}

// A scrape translates one queue's series.
type scrape struct {
	descs []*prometheus.Desc
	out   chan<- prometheus.Metric
	queue string
	own   map[string][]*dto.Metric // by name
}

// These are the bounds that a queue's histograms have in common with controller-runtime's.
var (
	workqueueBounds = prometheus.ExponentialBuckets(10e-9, 10, 12)
	reconcileBounds = []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60}
)

// A label is a name and a value.
type label [2]string

func (s scrape) sendWorkqueue() {
	name, controller := label{"name", s.queue}, label{"controller", s.queue}
	s.send("workqueue_depth", prometheus.GaugeValue, s.sum("workqueue_depth"), name, controller, label{"priority", ""})
	for _, series := range []string{"workqueue_adds_total", "workqueue_retries_total"} {
		s.send(series, prometheus.CounterValue, s.sum(series), name, controller)
	}
	for _, series := range []string{"workqueue_unfinished_work_seconds", "workqueue_longest_running_processor_seconds"} {
		s.send(series, prometheus.GaugeValue, s.sum(series), name, controller)
	}
	for _, series := range []string{"workqueue_queue_duration_seconds", "workqueue_work_duration_seconds"} {
		s.sendHistogram(series, series, workqueueBounds, name, controller)
	}
}

func (s scrape) sendController() {
	const prefix = "controller_runtime_"
	controller := label{"controller", s.queue}
	runs := func(outcome string) float64 { return s.sum("reconq_reconcile_total", label{"outcome", outcome}) }
	successes := runs("success") + runs("waiting")
	failures := s.sum("reconq_reconcile_total") - successes - runs("interrupted")

	s.send(prefix+"reconcile_total", prometheus.CounterValue, successes, controller, label{"result", "success"})
	s.send(prefix+"reconcile_total", prometheus.CounterValue, failures, controller, label{"result", "error"})
	s.send(prefix+"reconcile_errors_total", prometheus.CounterValue, failures, controller)
	s.send(prefix+"terminal_reconcile_errors_total", prometheus.CounterValue, runs("permanent"), controller)
	s.send(prefix+"reconcile_panics_total", prometheus.CounterValue, runs("panic"), controller)
	s.send(prefix+"reconcile_timeouts_total", prometheus.CounterValue, runs("timeout"), controller)
	s.send(prefix+"max_concurrent_reconciles", prometheus.GaugeValue, s.sum("reconq_queue_workers"), controller)
	s.send(prefix+"active_workers", prometheus.GaugeValue, s.sum("reconq_queue_keys", label{"state", "running"}), controller)
	s.sendHistogram(prefix+"reconcile_time_seconds", "workqueue_work_duration_seconds", reconcileBounds, controller)
}

// sum adds up the queue's own counters or gauges of one name that have all the given labels.
func (s scrape) sum(name string, with ...label) (total float64) {
	for _, m := range s.own[name] {
		matches := 0
		for _, pair := range m.GetLabel() {
			if slices.Contains(with, label{pair.GetName(), pair.GetValue()}) {
				matches++
			}
		}
		if matches == len(with) {
			total += m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return total
}

func (s scrape) send(name string, kind prometheus.ValueType, value float64, labels ...label) {
	desc, values := s.describe(name, labels)
	s.out <- prometheus.MustNewConstMetric(desc, kind, value, values...)
}

func (s scrape) sendHistogram(name, from string, bounds []float64, labels ...label) {
	h, buckets := s.own[from][0].GetHistogram(), map[float64]uint64{}
	for _, b := range h.GetBucket() {
		if slices.Contains(bounds, b.GetUpperBound()) {
			buckets[b.GetUpperBound()] = b.GetCumulativeCount()
		}
	}
	desc, values := s.describe(name, labels)
	s.out <- prometheus.MustNewConstHistogram(desc, h.GetSampleCount(), h.GetSampleSum(), buckets, values...)
}

// describe returns controller-runtime's description of a series, and the labels' values in
// controller-runtime's order. If the program has unregistered the series, describe makes a new description.
func (s scrape) describe(name string, labels []label) (_ *prometheus.Desc, values []string) {
	var names []string
	for _, l := range labels {
		names, values = append(names, l[0]), append(values, l[1])
	}
	prefix := fmt.Sprintf("Desc{fqName: %q,", name) // A Desc shows its name in no other way.
	for _, d := range s.descs {
		if strings.HasPrefix(d.String(), prefix) {
			return d, values
		}
	}
	return prometheus.NewDesc(name, "A reconq queue, as a controller.", names, nil), values
}

// Package metricsbench_test measures what metrics cost a queue.
package metricsbench_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/monitor"
)

type key = types.NamespacedName

// A starter runs a queue until the benchmark ends. Its workers call done for each
// key. It has metrics unless registry is nil.
type starter func(b *testing.B, workers int, registry *prometheus.Registry, done func()) (add func(key))

// BenchmarkMetrics adds 10,000 keys of 100 namespaces to a running queue, and
// waits until a reconciler that does nothing has seen them all.
func BenchmarkMetrics(b *testing.B) {
	keys := make([]key, 10_000)
	for i := range keys {
		keys[i] = key{Namespace: fmt.Sprint("team-", i%100), Name: fmt.Sprint("object-", i)}
	}
	for _, workers := range []int{1, 8} {
		for _, metrics := range []bool{false, true} {
			for _, peer := range []struct {
				name  string
				start starter
			}{{"reconq", startReconq}, {"workqueue", startWorkqueue}} {
				b.Run(fmt.Sprintf("workers=%d/metrics=%t/queue=%s", workers, metrics, peer.name), func(b *testing.B) {
					var registry *prometheus.Registry
					if metrics {
						registry = prometheus.NewRegistry()
					}
					var left sync.WaitGroup
					add := peer.start(b, workers, registry, left.Done)
					for b.Loop() {
						left.Add(len(keys))
						for _, k := range keys {
							add(k)
						}
						left.Wait()
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(keys)), "ns/key")
					if metrics {
						wantWaits(b, registry, b.N*len(keys))
					}
				})
			}
		}
	}
}

// wantWaits checks that the metrics were really on.
func wantWaits(b *testing.B, registry *prometheus.Registry, want int) {
	families, err := registry.Gather()
	if err != nil {
		b.Fatal(err)
	}
	got := 0
	for _, f := range families {
		if f.GetName() == "workqueue_queue_duration_seconds" {
			got = int(f.GetMetric()[0].GetHistogram().GetSampleCount())
		}
	}
	if got != want {
		b.Errorf("the metrics saw %d keys, want %d", got, want)
	}
}

func startReconq(b *testing.B, workers int, registry *prometheus.Registry, done func()) func(key) {
	q := queue.New("bench", queue.WithReconciler(func(context.Context, key) error { done(); return nil }), queue.WithWorkers(workers))
	if registry != nil {
		registry.MustRegister(monitor.New(monitor.Config{Queues: []monitor.Queue{q}}))
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := q.Run(b.Context()); err != nil {
			b.Error(err)
		}
	})
	b.Cleanup(running.Wait)
	return q.Add
}

func startWorkqueue(b *testing.B, workers int, registry *prometheus.Registry, done func()) func(key) {
	var config workqueue.TypedRateLimitingQueueConfig[key]
	if registry != nil {
		config.Name, config.MetricsProvider = "bench", provider{promauto.With(registry)}
	}
	q := workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.DefaultTypedControllerRateLimiter[key](), config)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for k, closed := q.Get(); !closed; k, closed = q.Get() {
				done()
				q.Forget(k)
				q.Done(k)
			}
		})
	}
	b.Cleanup(func() {
		q.ShutDown()
		running.Wait()
	})
	return q.Add
}

// A provider gives a workqueue its seven series in their cheapest form: no label
// lookups, no native histograms, and nothing by outcome.
type provider struct{ promauto.Factory }

func (p provider) gauge(name string) prometheus.Gauge {
	return p.NewGauge(prometheus.GaugeOpts{Subsystem: "workqueue", Name: name})
}

func (p provider) counter(name string) prometheus.Counter {
	return p.NewCounter(prometheus.CounterOpts{Subsystem: "workqueue", Name: name})
}

func (p provider) histogram(name string) prometheus.Histogram {
	return p.NewHistogram(prometheus.HistogramOpts{Subsystem: "workqueue", Name: name, Buckets: prometheus.ExponentialBuckets(1e-8, 10, 10)})
}

func (p provider) NewDepthMetric(string) workqueue.GaugeMetric { return p.gauge("depth") }

func (p provider) NewAddsMetric(string) workqueue.CounterMetric { return p.counter("adds_total") }

func (p provider) NewRetriesMetric(string) workqueue.CounterMetric { return p.counter("retries_total") }

func (p provider) NewLatencyMetric(string) workqueue.HistogramMetric {
	return p.histogram("queue_duration_seconds")
}

func (p provider) NewWorkDurationMetric(string) workqueue.HistogramMetric {
	return p.histogram("work_duration_seconds")
}

func (p provider) NewUnfinishedWorkSecondsMetric(string) workqueue.SettableGaugeMetric {
	return p.gauge("unfinished_work_seconds")
}

func (p provider) NewLongestRunningProcessorSecondsMetric(string) workqueue.SettableGaugeMetric {
	return p.gauge("longest_running_processor_seconds")
}

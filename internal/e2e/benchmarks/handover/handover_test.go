package handover

import (
	"context"
	"flag"
	"net/http"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
)

var podCount = flag.Int("pods", 10_000, "how many Pods the standby caches")

var election = lease.Config{Namespace: metav1.NamespaceSystem, Name: "handover"}

// BenchmarkHandover reports medians of these, with the default Lease timings:
//
//	stop-to-run-ms   from the old leader's stop to the new one's first run
//	claim-to-run-ms  the same from the new one's claim, so without its wait for a look at the Lease
//	rest-MB          the standby's live heap
//	peak-MB          the most that its heap held until the first run, garbage included
func BenchmarkHandover(b *testing.B) {
	server := harness.Start(b, harness.Streaming)
	createPods(b, server, *podCount)
	for _, lists := range []string{"streamed", "plain"} {
		b.Run(lists, func(b *testing.B) {
			featurestesting.SetFeatureDuringTest(b, features.WatchListClient, lists == "streamed")
			samples := map[string][]float64{}
			for b.Loop() {
				for unit, value := range handOver(b, server) {
					samples[unit] = append(samples[unit], value)
				}
			}
			b.ReportMetric(0, "ns/op") // That would count the standby's start.
			for unit, values := range samples {
				slices.Sort(values)
				b.ReportMetric(values[len(values)/2], unit)
				b.Logf("%s: %.0f", unit, values)
			}
		})
	}
}

// handOver measures one handover. The old leader has no cache, so the heap is the standby's.
func handOver(b *testing.B, server *harness.Server) map[string]float64 {
	leading, claimed, ran := newMoment(), newMoment(), newMoment()
	old, err := lease.NewLeader(server.Config(), election, informer.RunnerFunc(func(context.Context) error {
		leading.mark()
		return nil
	}))
	check(b, err)
	stopOld := start(b, old.Run)
	defer stopOld()
	leading.wait(b)

	client, err := informer.NewClient(server.Config())
	check(b, err)
	q := queue.New("pods", queue.WithReconciler(func(context.Context, types.NamespacedName) error {
		ran.mark()
		return nil
	}))
	informer.New[*corev1.Pod](client).AddEventHandler(handler.ObjectHandler(func(pod *corev1.Pod) {
		q.Add(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
	}))
	standby, err := lease.NewLeader(markingClaims(server.Config(), claimed), election, q)
	check(b, err)
	synced := newMoment()
	defer start(b, func(ctx context.Context) error {
		return client.Run(ctx, standby, informer.RunnerFunc(func(context.Context) error {
			synced.mark()
			return nil
		}))
	})()
	synced.wait(b)
	runtime.GC()
	runtime.GC() // The second empties sync.Pools.
	atRest := heapMB()

	peak := atRest
	stopSampling := start(b, func(ctx context.Context) error {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			peak = max(peak, heapMB())
		}
		return nil
	})
	defer stopSampling()
	stopped := time.Now()
	stopOld()
	firstRun := ran.wait(b)
	stopSampling()
	return map[string]float64{
		"stop-to-run-ms": firstRun.Sub(stopped).Seconds() * 1000, "claim-to-run-ms": firstRun.Sub(claimed.wait(b)).Seconds() * 1000,
		"rest-MB": atRest, "peak-MB": peak,
	}
}

// A moment is the first time that something happened.
type moment chan time.Time

func newMoment() moment { return make(moment, 1) }

func (m moment) mark() {
	select {
	case m <- time.Now():
	default:
	}
}

// wait may be called once.
func (m moment) wait(b *testing.B) (at time.Time) {
	b.Helper()
	select {
	case at = <-m:
	case <-time.After(harness.Patience):
		b.Fatalf("waited %v", harness.Patience)
	}
	return at
}

// markingClaims leaves out the dry run with which a standby checks its rights.
func markingClaims(cfg *rest.Config, m moment) *rest.Config {
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodPut && !req.URL.Query().Has("dryRun") {
				m.mark()
			}
			return next.RoundTrip(req)
		})
	})
	return cfg
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// start calls run on a goroutine. stop ends it and waits, and may be called again.
func start(b *testing.B, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		if err := run(ctx); err != nil {
			b.Error(err)
		}
	})
	return func() {
		cancel()
		wg.Wait()
	}
}

func heapMB() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64()) / 1e6
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

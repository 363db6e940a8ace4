package reconq_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/launch"
	"github.com/reconq/reconq/queue"
)

// A fleet is a program that follows other clusters, each through a task.
type fleet struct {
	app      *reconq.App
	clusters *queue.Queue[string]
	configs  sync.Map    // by the cluster's name
	seen     chan string // the name of each ConfigMap that a cluster's controller has reconciled
	stopped  sync.WaitGroup
}

func (f *fleet) setup(app *reconq.App) error {
	f.app = app
	f.clusters = queue.New("clusters", queue.WithReconciler(func(ctx context.Context, name string) error {
		cfg, ok := f.configs.Load(name)
		if !ok {
			return nil
		}
		_, err := queue.Task(ctx, "run", cfg, func(ctx context.Context) (struct{}, error) {
			f.stopped.Add(1)
			defer f.stopped.Done()
			return struct{}{}, app.RunOn(ctx, name, cfg.(*rest.Config), f.setupRemote)
		})
		return err
	}))
	app.Metrics.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "own_total"}))
	app.Add(f.clusters)
	return nil
}

func (f *fleet) setupRemote(app *reconq.App) error {
	maps := informer.New[*corev1.ConfigMap](app.Client)
	q := queue.New("maps", queue.WithReconciler(func(_ context.Context, key types.NamespacedName) error {
		app.Events.Eventf(configMap(key.Namespace, key.Name), nil, corev1.EventTypeNormal, "Seen", "", "it was seen")
		f.seen <- key.Name
		return nil
	}))
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Metrics.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "own_total"}))
	app.Ready = func() error { return errBroken }
	app.Add(q)
	return nil
}

func (f *fleet) follow(name string, cfg *rest.Config) {
	f.configs.Store(name, cfg)
	f.clusters.Add(name)
}

func (f *fleet) leave(name string) {
	f.configs.Delete(name)
	f.clusters.Add(name)
}

func (f *fleet) get(tb testing.TB, path string) string {
	tb.Helper()
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.RemoteAddr = "127.0.0.1:1"
	if reconq.MonitorOf(f.app).ServeHTTP(w, r); w.Code != http.StatusOK {
		tb.Errorf("%s answers %d: %s", path, w.Code, w.Body)
	}
	return w.Body.String()
}

func TestAnotherClusterIsShownUnderItsNameUntilItIsLeft(t *testing.T) {
	inCluster(t, func(t *testing.T, home *informertest.Cluster) {
		east := informertest.NewCluster(t, informertest.WithObjects(configMap("default", "a"), configMap("unwatched", "b")))
		f, flags := &fleet{seen: make(chan string, 10)}, electing
		flags.Namespaces = []string{"default"}
		stop := start(t.Context(), flags, home.Config(), f.setup)
		f.follow("hung", slowed(informertest.NewCluster(t).Config(), 24*time.Hour))
		f.follow("east", east.Config())
		east.Settle()

		if writes := east.TakeWrites(); len(f.seen) != 1 || len(writes) != 1 || !strings.HasPrefix(writes[0], "create events default/a.") {
			t.Errorf("%d ConfigMaps were seen, with the writes %q; want one, with an Event and no Lease", len(f.seen), writes)
		}
		for want, path := range map[string]string{
			`reconq_reconcile_total{cluster="east",name="maps",outcome="success"} 1`: "/metrics",
			`reconq_informer_synced{cluster="hung",resource="configmaps"} 0`:         "/metrics",
			`own_total{cluster="east"} 0`:                                            "/metrics",
			"\nown_total 0":                                                          "/metrics",
			`workqueue_depth{name="clusters"} 0`:                                     "/metrics",
			`"cluster":"east","name":"maps"`:                                         "/debug/queues?format=json",
			"cluster hung</span>":                                                    "/debug/queues",
			"ok":                                                                     "/readyz",
		} {
			if got := f.get(t, path); !strings.Contains(got, want) {
				t.Errorf("%s lacks %q:\n%s", path, want, got)
			}
		}

		f.leave("east")
		f.leave("hung")
		synctest.Wait()
		if left := f.get(t, "/metrics") + f.get(t, "/debug/queues"); strings.Contains(left, `cluster="`) || strings.Contains(left, ">cluster ") {
			t.Errorf("a cluster is still shown:\n%s", left)
		}
		if err := stop(); err != nil {
			t.Error(err)
		}
	})
}

func TestRunOnNamesWhatIsWrong(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		var app *reconq.App
		var tooEarly error
		ctx, cfg, idle := t.Context(), cluster.Config(), func(*reconq.App) error { return nil }
		stop := start(ctx, launch.Settings{}, cfg, func(a *reconq.App) error {
			app, tooEarly = a, a.RunOn(ctx, "early", cfg, idle)
			a.Add(informer.RunnerFunc(func(ctx context.Context) error { return a.RunOn(ctx, "taken", cfg, idle) }))
			return nil
		})
		ending := func(err error) func(*reconq.App) error {
			return func(app *reconq.App) error {
				app.Add(returning(err))
				return nil
			}
		}
		for want, err := range map[string]error{
			"before setup had returned": tooEarly,
			`is named "taken"`:          app.RunOn(ctx, "taken", cfg, idle),
			"is empty":                  app.RunOn(ctx, "", cfg, idle),
			"rest.Config is nil":        app.RunOn(ctx, "a", nil, idle),
			"setup function is nil":     app.RunOn(ctx, "a", cfg, nil),
			"broken":                    app.RunOn(ctx, "a", cfg, ending(errBroken)),
			"<nil>":                     app.RunOn(ctx, "a", cfg, ending(reconq.ErrDone)),
		} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if err := stop(); err != nil {
			t.Error(err)
		}
	})
}

// A footprint is what a program holds.
type footprint struct{ heap, stacks, goroutines, series int }

func (f *fleet) footprint(b *testing.B) footprint {
	series := strings.Count(f.get(b, "/metrics"), `cluster="`)
	time.Sleep(200 * time.Millisecond) // Goroutines that have been told to end do so.
	runtime.GC()
	runtime.GC() // A pool's contents last for two collections.
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return footprint{int(m.HeapAlloc), int(m.StackInuse), runtime.NumGoroutine(), series}
}

// BenchmarkRunOn follows 200 in-process clusters beside one that hangs, and leaves them again. The servers
// share the process, so their side of each watch counts towards a cluster's memory.
func BenchmarkRunOn(b *testing.B) {
	const n = 200
	var clusters []*informertest.Cluster
	for range n {
		cluster := informertest.NewCluster(b, informertest.WithObjects(configMap("default", "a")))
		cluster.Fail(informertest.Fault{Resource: "events", Err: apierrors.NewBadRequest("a stored Event would count as a leak")})
		clusters = append(clusters, cluster)
	}
	hung := informertest.NewCluster(b)
	f, home := &fleet{seen: make(chan string, n)}, informertest.NewCluster(b)
	home.Start(func(ctx context.Context) error {
		return reconq.Run(klog.NewContext(ctx, klog.Logger{}), home.Config(), "test", f.setup)
	})
	home.Settle()

	// round returns how long it took until every cluster that answers was served.
	round := func(withHung bool) (took time.Duration, idle footprint) {
		began := time.Now()
		if withHung {
			f.follow("hung", slowed(hung.Config(), 24*time.Hour))
		}
		for i, cluster := range clusters {
			f.follow(fmt.Sprint(i), cluster.Config())
		}
		for range n {
			<-f.seen
		}
		took, idle = time.Since(began), f.footprint(b)
		for i := range n {
			f.leave(fmt.Sprint(i))
		}
		f.leave("hung")
		f.stopped.Wait()
		for _, cluster := range append(clusters, hung) { // A test cluster remembers ended clients and writes until it is asked.
			cluster.Settle()
			cluster.TakeWrites()
		}
		return took, idle
	}
	round(true) // The first round fills what is made once, such as the servers' discovery.
	before := f.footprint(b)
	var alone, besideHung time.Duration
	var idle footprint
	for b.Loop() {
		took, _ := round(true)
		besideHung += took
		took, idle = round(false)
		alone += took
	}
	after := f.footprint(b)

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone.Seconds()*1000/float64(b.N), "ms-to-serve-all")
	b.ReportMetric(besideHung.Seconds()*1000/float64(b.N), "ms-beside-a-hung-one")
	b.ReportMetric(float64(idle.heap-before.heap)/n/1000, "kB-heap/cluster")
	b.ReportMetric(float64(idle.stacks-before.stacks)/n/1000, "kB-stacks/cluster")
	b.ReportMetric(float64(idle.goroutines-before.goroutines)/n, "goroutines/cluster")
	b.ReportMetric(float64(after.heap-before.heap)/1000, "kB-left")
	b.ReportMetric(float64(after.goroutines-before.goroutines), "goroutines-left")
	b.ReportMetric(float64(after.series-before.series), "series-left")
}

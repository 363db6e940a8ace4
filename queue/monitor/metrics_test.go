package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/monitor"
)

// wantSeries checks whole lines of /metrics, and that no namespace is in it.
func wantSeries(t *testing.T, m *monitor.Monitor, lines ...string) {
	t.Helper()
	for i := range lines {
		lines[i] = "\n" + lines[i] + "\n"
	}
	if body := want(t, m, "/metrics", http.StatusOK, lines...); strings.Contains(body, "secret-") {
		t.Errorf("a label holds a key or a namespace:\n%s", body)
	}
}

func TestWorkqueueSeriesHaveTheirUsualNamesAndMeanings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New("web", queue.WithReconciler(func(context.Context, string) error {
			time.Sleep(4 * time.Second)
			return nil
		}), queue.WithWorkers(2))
		m := monitorOf(q)
		for _, key := range []string{"a", "a", "b", "c", "d", "e"} {
			q.Add("secret-" + key)
		}
		start(t, q)
		time.Sleep(7 * time.Second)

		wantSeries(t, m,
			`workqueue_adds_total{name="web"} 5`,
			`workqueue_depth{name="web"} 1`,
			`workqueue_retries_total{name="web"} 0`,
			`workqueue_queue_duration_seconds_bucket{name="web",le="1"} 2`,
			`workqueue_queue_duration_seconds_sum{name="web"} 8`,
			`workqueue_queue_duration_seconds_count{name="web"} 4`,
			`workqueue_work_duration_seconds_bucket{name="web",le="1e-08"} 0`,
			`workqueue_work_duration_seconds_bucket{name="web",le="10"} 2`,
			`workqueue_work_duration_seconds_sum{name="web"} 8`,
			`workqueue_unfinished_work_seconds{name="web"} 6`,
			`workqueue_longest_running_processor_seconds{name="web"} 3`,
			`reconq_queue_keys{name="web",state="running"} 2`,
			`reconq_queue_workers{name="web"} 2`,
		)
	})
}

func TestEachRunIsCountedUnderOneOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New("web", queue.WithReconciler(func(ctx context.Context, key string) error {
			switch {
			case key == "error":
				return errors.New("always")
			case queue.Attempt(ctx) > 1:
				return nil
			case key == "conflict":
				return apierrors.NewConflict(corev1.Resource("pods"), key, errors.New("stale"))
			case key == "permanent":
				return queue.Permanent(errors.New("never"))
			case key == "panic":
				panic("once")
			}
			<-ctx.Done()
			return ctx.Err()
		}), queue.WithMaxAttempts(3), queue.WithTimeout(2*time.Second))
		m := monitorOf(q)
		for _, key := range []string{"error", "conflict", "permanent", "panic", "timeout"} {
			q.Add(key)
		}
		start(t, q)
		time.Sleep(time.Minute)

		wantSeries(t, m,
			`reconq_reconcile_total{name="web",outcome="success"} 3`,
			`reconq_reconcile_total{name="web",outcome="error"} 2`,
			`reconq_reconcile_total{name="web",outcome="gave_up"} 1`,
			`reconq_reconcile_total{name="web",outcome="conflict"} 1`,
			`reconq_reconcile_total{name="web",outcome="permanent"} 1`,
			`reconq_reconcile_total{name="web",outcome="panic"} 1`,
			`reconq_reconcile_total{name="web",outcome="timeout"} 1`,
			`reconq_reconcile_total{name="web",outcome="interrupted"} 0`,
			`reconq_reconcile_duration_seconds_sum{name="web",outcome="timeout"} 2`,
			`workqueue_work_duration_seconds_count{name="web"} 10`,
			`workqueue_retries_total{name="web"} 5`,
			`reconq_queue_keys{name="web",state="abandoned"} 2`,
		)
	})
}

func TestInformersOfOneResourceShareItsSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithObjects(
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "secret-a", Name: "one"}},
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "secret-b", Name: "two"}},
		))
		client := cluster.Client()
		informer.NewFiltered(client, informer.Filter[*corev1.ConfigMap]{Namespace: "secret-a"})
		informer.NewFiltered(client, informer.Filter[*corev1.ConfigMap]{Namespace: "secret-b"})
		m := monitor.New(monitor.Config{Client: client})
		start(t, runner(client))
		wantSeries(t, m,
			`reconq_informer_objects{resource="configmaps"} 2`,
			`reconq_informer_unreadable_objects{resource="configmaps"} 0`,
			`reconq_informer_synced{resource="configmaps"} 1`,
			`reconq_informer_healthy{resource="configmaps"} 1`,
			`reconq_informer_watch_errors_total{resource="configmaps"} 0`,
		)

		cluster.Fail(informertest.Fault{Resource: "configmaps", Namespace: "secret-c"})
		late := informer.NewFiltered(client, informer.Filter[*corev1.ConfigMap]{Namespace: "secret-c"})
		time.Sleep(10 * time.Second)
		synctest.Wait()
		failures := client.Snapshot()[2].WatchErrors
		if failures == 0 {
			t.Fatal("the late informer has not failed")
		}
		counted := fmt.Sprint(`reconq_informer_watch_errors_total{resource="configmaps"} `, failures)
		wantSeries(t, m, counted, `reconq_informer_synced{resource="configmaps"} 0`, `reconq_informer_healthy{resource="configmaps"} 0`)

		late.Close() // a counter must not fall
		wantSeries(t, m, counted, `reconq_informer_healthy{resource="configmaps"} 1`)
	})
}

func TestLeadershipIsShownUnderTheLeasesName(t *testing.T) {
	wantSeries(t, monitor.New(monitor.Config{Leader: fixedLeader{leading: true}}), `leader_election_master_status{name="signer"} 1`)
	wantSeries(t, monitor.New(monitor.Config{Leader: fixedLeader{}}), `leader_election_master_status{name="signer"} 0`)
}

func TestAMonitorSuitsAPedanticRegistryAndLeavesTheGlobalOneAlone(t *testing.T) {
	client := informertest.NewCluster(t).Client()
	informer.New[*corev1.Pod](client)
	m := monitor.New(monitor.Config{Client: client, Queues: []monitor.Queue{idleQueue("a"), idleQueue("b")}, Leader: fixedLeader{}})
	if problems, err := testutil.CollectAndLint(m); err != nil || len(problems) > 0 {
		t.Errorf("CollectAndLint = %v, %v", problems, err)
	}
	if n, err := testutil.GatherAndCount(prometheus.DefaultGatherer, "workqueue_depth"); n != 0 || err != nil {
		t.Errorf("the global registry has %d of our series (%v)", n, err)
	}
}

// boundsIn returns the le labels of one histogram, as h's /metrics spells them.
func boundsIn(t *testing.T, h http.Handler, name string) (bounds []string) {
	t.Helper()
	body := want(t, h, "/metrics", http.StatusOK, name+"_bucket")
	for _, match := range regexp.MustCompile(name+`_bucket\{.*le="(.*)"\}`).FindAllStringSubmatch(body, -1) {
		bounds = append(bounds, match[1])
	}
	return bounds
}

func TestTheQueuesHistogramsHaveEveryBoundOfKubernetesSpelledTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		registry.MustRegister(prometheus.NewHistogram(prometheus.HistogramOpts{Name: "theirs", Buckets: prometheus.ExponentialBuckets(10e-9, 10, 10)}))
		theirs := boundsIn(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), "theirs")

		q := queue.New("web", queue.WithReconciler(func(context.Context, string) error {
			time.Sleep(10 * time.Microsecond)
			return nil
		}))
		m := monitorOf(q)
		q.Add("a")
		start(t, q)
		time.Sleep(time.Second)
		for _, name := range []string{"workqueue_queue_duration_seconds", "workqueue_work_duration_seconds", "reconq_reconcile_duration_seconds"} {
			shared := slices.DeleteFunc(boundsIn(t, m, name), func(le string) bool { return !slices.Contains(theirs, le) })
			if diff := cmp.Diff(theirs, shared); diff != "" {
				t.Errorf("%s (-Kubernetes +ours):\n%s", name, diff)
			}
		}
		wantSeries(t, m,
			`workqueue_work_duration_seconds_bucket{name="web",le="1e-06"} 0`,
			`workqueue_work_duration_seconds_bucket{name="web",le="9.999999999999999e-06"} 1`,
		)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// A slowBody takes a second to give its first bytes.
type slowBody struct {
	io.ReadCloser
	once sync.Once
}

func (b *slowBody) Read(p []byte) (int, error) {
	b.once.Do(func() { time.Sleep(time.Second) })
	return b.ReadCloser.Read(p)
}

func TestRequestsAreCountedForEachClientAsKubernetesNamesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t)
		cfg := rest.CopyConfig(cluster.Config())
		cfg.Host = "http://127.0.0.1:6443" // The cluster's transport opens no socket.
		cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				time.Sleep(time.Second)
				resp, err := next.RoundTrip(r)
				if err == nil {
					resp.Body = &slowBody{ReadCloser: resp.Body}
				}
				return resp, err
			})
		})
		client, err := informer.NewClient(cfg)
		if err != nil {
			t.Fatal(err)
		}
		m := monitor.New(monitor.Config{Client: client})

		nodes := informer.NewWriter[*corev1.Node](client)
		create := func() error {
			_, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "secret-a"}})
			return err
		}
		first, second := create(), create()
		cluster.Fail(informertest.Fault{Verb: "create", Err: syscall.ECONNREFUSED})
		if third := create(); first != nil || !apierrors.IsAlreadyExists(second) || !errors.Is(third, syscall.ECONNREFUSED) {
			t.Fatalf("the writes returned %v, %v and %v", first, second, third)
		}
		wantSeries(t, m,
			`rest_client_requests_total{code="201",host="127.0.0.1:6443",method="POST"} 1`,
			`rest_client_requests_total{code="409",host="127.0.0.1:6443",method="POST"} 1`,
			`rest_client_requests_total{code="<error>",host="127.0.0.1:6443",method="POST"} 1`,
			`rest_client_request_duration_seconds_bucket{host="127.0.0.1:6443",verb="POST",le="0.5"} 0`,
			`rest_client_request_duration_seconds_bucket{host="127.0.0.1:6443",verb="POST",le="1"} 1`,
			`rest_client_request_duration_seconds_bucket{host="127.0.0.1:6443",verb="POST",le="2"} 3`,
			`rest_client_request_duration_seconds_sum{host="127.0.0.1:6443",verb="POST"} 5`,
		)
		bounds := strings.Fields("0.005 0.025 0.1 0.25 0.5 1 2 4 8 15 30 60 +Inf")
		if diff := cmp.Diff(slices.Repeat(bounds, 2), boundsIn(t, m, "rest_client_request_duration_seconds")); diff != "" {
			t.Errorf("the bounds for GET and POST (-Kubernetes +ours):\n%s", diff)
		}
		if problems, err := testutil.CollectAndLint(m); err != nil || len(problems) > 0 {
			t.Errorf("CollectAndLint = %v, %v", problems, err)
		}
		other := monitor.New(monitor.Config{Client: cluster.Client()})
		if body := want(t, other, "/metrics", http.StatusOK); strings.Contains(body, "POST") {
			t.Errorf("another client has these requests too:\n%s", body)
		}
	})
}

func TestAWatchIsCountedButNotTimed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t)
		cfg := rest.CopyConfig(cluster.Config())
		cfg.Host = "http://127.0.0.1:6443" // The cluster's transport opens no socket.
		var all, watches atomic.Int64
		cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				all.Add(1)
				if r.URL.Query().Has("watch") {
					watches.Add(1)
				}
				return next.RoundTrip(r)
			})
		})
		client, err := informer.NewClient(cfg)
		if err != nil {
			t.Fatal(err)
		}
		informer.New[*corev1.Pod](client)
		start(t, runner(client))
		time.Sleep(time.Minute)
		cluster.CutWatches()
		time.Sleep(time.Minute)
		synctest.Wait()
		if watches.Load() < 2 {
			t.Fatal("no watch has ended")
		}
		wantSeries(t, monitor.New(monitor.Config{Client: client}),
			fmt.Sprint(`rest_client_requests_total{code="200",host="127.0.0.1:6443",method="GET"} `, all.Load()),
			fmt.Sprint(`rest_client_request_duration_seconds_count{host="127.0.0.1:6443",verb="GET"} `, all.Load()-watches.Load()),
			`rest_client_request_duration_seconds_sum{host="127.0.0.1:6443",verb="GET"} 0`,
		)
	})
}

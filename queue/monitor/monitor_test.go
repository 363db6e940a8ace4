package monitor_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
	"github.com/reconq/reconq/queue/monitor"
)

type fixedLeader struct {
	leading bool
	err     error
}

func (fixedLeader) Lease() string    { return "secret-namespace/signer" }
func (l fixedLeader) IsLeader() bool { return l.leading }
func (l fixedLeader) Err() error     { return l.err }
func (fixedLeader) Ready() error     { return nil }

func idleQueue(name string) *queue.Queue[string] {
	return queue.New(name, queue.WithReconciler(func(context.Context, string) error { return nil }))
}

func monitorOf(queues ...monitor.Queue) *monitor.Monitor {
	return monitor.New(monitor.Config{Queues: queues})
}

// start runs r, with no log, until the test ends. The test is on a fake clock.
func start(t *testing.T, r lease.Runner) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := r.Run(klog.NewContext(t.Context(), klog.Logger{})); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-done })
	synctest.Wait()
}

// request returns a request from a loopback peer.
func request(target string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	r.RemoteAddr = "127.0.0.1:50000"
	return r
}

func get(h http.Handler, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, request(target))
	return w
}

// want checks an answer's status and parts of its body, and returns the body.
func want(t *testing.T, h http.Handler, target string, status int, parts ...string) string {
	t.Helper()
	w := get(h, target)
	body := w.Body.String()
	if w.Code != status {
		t.Fatalf("GET %s: status %d, want %d:\n%s", target, w.Code, status, body)
	}
	var missing []string
	for _, part := range parts {
		if !strings.Contains(body, part) {
			missing = append(missing, part)
		}
	}
	if missing != nil {
		t.Errorf("GET %s lacks %q:\n%s", target, missing, body)
	}
	return body
}

func TestAnEmptyMonitorAnswersEveryRoute(t *testing.T) {
	m := monitor.New(monitor.Config{})
	want(t, m, "/healthz", http.StatusOK, "ok")
	want(t, m, "/readyz", http.StatusOK, "ok")
	want(t, m, "/metrics", http.StatusOK, "go_goroutines")
	want(t, m, "/debug/queues", http.StatusOK, "</html>")
	want(t, m, "/debug/queues?format=json", http.StatusOK, `"queues":[]`, `"informers":[]`)
	want(t, m, "/elsewhere", http.StatusNotFound)
	if to := get(m, "/").Header().Get("Location"); to != "debug/queues" {
		t.Errorf("/ redirects to %q, want the page", to)
	}
}

func TestANilLeaderMeansNoElection(t *testing.T) {
	var leader *lease.Leader
	m := monitor.New(monitor.Config{Leader: leader})
	for _, target := range []string{"/metrics", "/debug/queues?format=json"} {
		if body := want(t, m, target, http.StatusOK); strings.Contains(body, "leader") {
			t.Errorf("%s speaks of a leader:\n%s", target, body)
		}
	}
}

func TestEveryRouteIsReadOnly(t *testing.T) {
	m := monitor.New(monitor.Config{})
	for _, route := range []string{"/", "/healthz", "/readyz", "/metrics", "/debug/queues"} {
		w := httptest.NewRecorder()
		m.ServeHTTP(w, httptest.NewRequest(http.MethodPost, route, nil))
		if w.Code != http.StatusMethodNotAllowed {
			t.Errorf("POST %s: status %d, want 405", route, w.Code)
		}
	}
}

func wantPanic(t *testing.T, message string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := fmt.Sprint(recover()); !strings.Contains(got, message) {
			t.Errorf("the panic is %q, want %q", got, message)
		}
	}()
	f()
}

func TestAQueueThatCouldNotBeToldApartPanics(t *testing.T) {
	for _, c := range []struct {
		message string
		queue   monitor.Queue
	}{
		{`are named "a"`, idleQueue("a")},
		{"is nil", nil},
		{"is nil", (*queue.Queue[string])(nil)},
		{"is not UTF-8", idleQueue("\xff")},
	} {
		m := monitorOf(idleQueue("a"))
		for _, message := range []string{c.message, "Config.Queues[1]"} {
			wantPanic(t, message, func() { monitorOf(idleQueue("a"), c.queue) })
		}
		for _, message := range []string{c.message, "AddQueue"} {
			wantPanic(t, message, func() { m.AddQueue(c.queue) })
		}
		wantSeries(t, m, `workqueue_depth{name="a"} 0`)
	}
}

func TestRemovingAQueueFreesItsNameOnce(t *testing.T) {
	m := monitorOf(idleQueue("fixed"))
	remove := m.AddQueue(idleQueue("tenant"))
	want(t, m, "/debug/queues", http.StatusOK, "<h2>fixed</h2>", "<h2>tenant</h2>")
	remove()
	for _, target := range []string{"/metrics", "/debug/queues"} {
		if body := want(t, m, target, http.StatusOK, "fixed"); strings.Contains(body, "tenant") {
			t.Errorf("%s still shows the queue:\n%s", target, body)
		}
	}

	successor := idleQueue("tenant")
	m.AddQueue(successor)
	successor.Add("a")
	remove()
	wantSeries(t, m, `workqueue_adds_total{name="tenant"} 1`)
}

func TestQueuesComeAndGoDuringScrapes(t *testing.T) {
	m := monitorOf()
	var tenants sync.WaitGroup
	for i := range 8 {
		tenants.Go(func() {
			name := fmt.Sprint("tenant-", i)
			for range 10 {
				remove := m.AddQueue(idleQueue(name))
				for _, target := range []string{"/metrics", "/debug/queues?format=json"} {
					if w := get(m, target); !strings.Contains(w.Body.String(), name) {
						t.Errorf("%s lacks %s: status %d", target, name, w.Code)
					}
				}
				remove()
			}
		})
	}
	tenants.Wait()
	want(t, m, "/debug/queues?format=json", http.StatusOK, `"queues":[]`)
}

func TestCollectorsAreServedAndOneThatFailsHidesNoOther(t *testing.T) {
	signed := prometheus.NewCounter(prometheus.CounterOpts{Name: "signed_total"})
	signed.Add(3)
	broken := prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		out <- prometheus.NewInvalidMetric(prometheus.NewDesc("broken", "", nil, nil), errors.New("secret-database is down"))
	})
	m := monitor.New(monitor.Config{Queues: []monitor.Queue{idleQueue("web")}, Collectors: []prometheus.Collector{broken, signed}})
	wantSeries(t, m, "signed_total 3", `workqueue_depth{name="web"} 0`)
}

func TestNewNamesACollectorThatItCannotServe(t *testing.T) {
	for message, c := range map[string]prometheus.Collector{
		"Config.Collectors[0] is nil":     nil,
		"Config.Collectors[0]: duplicate": collectors.NewGoCollector(),
	} {
		wantPanic(t, message, func() { monitor.New(monitor.Config{Collectors: []prometheus.Collector{c}}) })
	}
}

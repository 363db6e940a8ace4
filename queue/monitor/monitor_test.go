package monitor_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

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

func get(h http.Handler, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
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

func TestNewPanicsOnQueuesThatItCouldNotTellApart(t *testing.T) {
	for message, queues := range map[string][]monitor.Queue{
		`are named "a"`:    {idleQueue("a"), idleQueue("a")},
		"Queues[1] is nil": {idleQueue("a"), nil},
		"is not UTF-8":     {idleQueue("\xff")},
	} {
		t.Run(message, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, message) {
					t.Errorf("New panicked with %q, want %q", got, message)
				}
			}()
			monitorOf(queues...)
		})
	}
}

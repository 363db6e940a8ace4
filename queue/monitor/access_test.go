package monitor_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue/monitor"
)

const stranger = "192.0.2.1:50000"

// from shows h each request as if a peer had sent it.
func from(peer string, h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr, r.Host = peer, "localhost"
		h.ServeHTTP(w, r)
	})
}

func TestThePageAnswersOnlyLoopbackPeersAndTheRestAnswersAnyone(t *testing.T) {
	m := monitorOf(idleQueue("web"))
	for _, peer := range []string{"127.0.0.1:1", "[::1]:1", "[::1%lo]:1", "[::ffff:127.0.0.1]:1"} {
		want(t, from(peer, m), "/debug/queues", http.StatusOK, "<h2>web</h2>")
	}
	for _, peer := range []string{stranger, "[2001:db8::1]:1", "[::ffff:192.0.2.1]:1", "0.0.0.0:1", "localhost:1", "@", ""} {
		for _, query := range []string{"", "?format=json", "?limit=0"} {
			want(t, from(peer, m), "/debug/queues"+query, http.StatusForbidden, "AllowPage")
		}
		for _, route := range []string{"/healthz", "/readyz", "/metrics"} {
			want(t, from(peer, m), route, http.StatusOK)
		}
	}
}

func TestThePageRefusesASidecarOnAnotherLoopbackAddress(t *testing.T) {
	m := monitorOf(idleQueue("web"))
	for _, peer := range []string{"127.0.0.6:1", "[::ffff:127.0.0.6]:1", "127.8.9.10:1"} {
		want(t, from(peer, m), "/debug/queues", http.StatusForbidden, "AllowPage")
		want(t, from(peer, m), "/metrics", http.StatusOK)
	}
}

func TestThePageRefusesWhatAProxyHasForwarded(t *testing.T) {
	m := monitorOf(idleQueue("web"))
	for _, header := range [][2]string{{"X-Forwarded-For", "127.0.0.1"}, {"X-Forwarded-For", ""}, {"Forwarded", "for=192.0.2.1"}, {"X-Real-IP", "192.0.2.1"}} {
		proxy := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set(header[0], header[1])
			m.ServeHTTP(w, r)
		})
		for _, peer := range []string{"127.0.0.1:1", stranger} {
			want(t, from(peer, proxy), "/debug/queues", http.StatusForbidden, "proxy")
			want(t, from(peer, proxy), "/metrics", http.StatusOK)
		}
	}
}

func TestProfilesAreForThoseWhoMaySeeThePage(t *testing.T) {
	m := monitor.New(monitor.Config{})
	const gzip = "\x1f\x8b"
	for route, c := range map[string]struct {
		code int
		text string
	}{
		"":                  {http.StatusOK, "\nheap\n"},
		"heap":              {http.StatusOK, gzip},
		"goroutine?debug=1": {http.StatusOK, "TestProfilesAreFor"},
		"profile?seconds=1": {http.StatusOK, gzip},
		"profile?seconds=0": {http.StatusBadRequest, "from 1 to 600"},
		"heap?seconds=5":    {http.StatusBadRequest, "-base"},
		"heap?debug=x":      {http.StatusBadRequest, "debug must"},
		"nothing":           {http.StatusNotFound, "no such profile"},
	} {
		want(t, m, "/debug/pprof/"+route, c.code, c.text)
		want(t, from(stranger, m), "/debug/pprof/"+route, http.StatusForbidden, "AllowPage")
	}
	want(t, http.DefaultServeMux, "/debug/pprof/", http.StatusNotFound)
}

func TestAllowPageReplacesTheDefaultForThePageAndTheProbesDetails(t *testing.T) {
	m := monitor.New(monitor.Config{
		AllowPage: func(r *http.Request) bool { return r.RemoteAddr == stranger },
		Ready:     func() error { return errors.New("no certificate yet") },
	})
	want(t, from(stranger, m), "/debug/queues", http.StatusOK)
	want(t, from(stranger, m), "/readyz", http.StatusServiceUnavailable, "no certificate yet")
	want(t, m, "/debug/queues", http.StatusForbidden, "AllowPage")
}

func TestAStrangerLearnsOnlyTheReasonForUnreadiness(t *testing.T) {
	client := informertest.NewCluster(t).Client()
	informer.NewFiltered(client, informer.Filter[*corev1.Secret]{Namespace: "private"})
	private := errors.New("private")
	for reason, config := range map[string]monitor.Config{
		"the caches have not synced":     {Client: client},
		"this replica cannot lead":       {Leader: &checkedLeader{ready: private}},
		"the program's own check failed": {Ready: func() error { return private }},
	} {
		m := monitor.New(config)
		want(t, m, "/readyz", http.StatusServiceUnavailable, reason, "private")
		if body := want(t, from(stranger, m), "/readyz", http.StatusServiceUnavailable); body != "not ready: "+reason+"\n" {
			t.Errorf("a stranger reads %q, want only %q", body, reason)
		}
	}
}

// A mesh's sidecar, a TCP proxy and a browser that DNS has rebound all connect from 127.0.0.1 and add no header.
func TestThePageRefusesALoopbackPeerThatAskedForAnotherHost(t *testing.T) {
	server := httptest.NewServer(monitorOf(idleQueue("web")))
	defer server.Close()
	for want, hosts := range map[int][]string{
		http.StatusOK:        {"127.0.0.1:9000", "localhost:8080", "LocalHost", "[::1]:8080", "[::1]", "[::]:8080", "0.0.0.0:8080"},
		http.StatusForbidden: {"192.0.2.1:8080", "web.shop.svc", "localhost.example.com:8080", "127.0.0.1.example.com", "[2001:db8::1]:8080"},
	} {
		for _, host := range hosts {
			for route, want := range map[string]int{"/debug/queues": want, "/debug/pprof/": want, "/metrics": http.StatusOK} {
				r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+route, nil)
				if err != nil {
					t.Fatal(err)
				}
				r.Host = host
				response, err := server.Client().Do(r)
				if err != nil {
					t.Fatal(err)
				}
				response.Body.Close()
				if response.StatusCode != want {
					t.Errorf("%s at the host %s answers %d, want %d", route, host, response.StatusCode, want)
				}
			}
		}
	}
}

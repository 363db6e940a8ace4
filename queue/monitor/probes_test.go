package monitor_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue/monitor"
)

func forbid(c *informertest.Cluster, resource string) (lift func()) {
	return c.Fail(informertest.Fault{
		Resource: resource,
		Err:      apierrors.NewForbidden(corev1.Resource(resource), "", errors.New("no role allows it")),
	})
}

func TestReadinessNamesTheInformerThatHoldsItUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t)
		client := cluster.Client()
		informer.New[*corev1.Pod](client)
		informer.New[*corev1.Node](client, informer.Optional())
		informer.NewFiltered(client, informer.Filter[*corev1.Secret]{Namespace: "shop"})
		m := monitor.New(monitor.Config{Client: client})
		want(t, m, "/readyz", http.StatusServiceUnavailable, "waiting for its first list")

		forbid(cluster, "nodes")
		lift := forbid(cluster, "secrets")
		start(t, runner(client))
		body := want(t, m, "/readyz", http.StatusServiceUnavailable, "secrets", "shop", "no role allows it")
		if strings.Contains(body, "pods") || strings.Contains(body, "nodes") {
			t.Errorf("the body blames an informer that holds nothing up:\n%s", body)
		}
		want(t, m, "/healthz", http.StatusOK)

		lift()
		time.Sleep(20 * time.Second)
		want(t, m, "/readyz", http.StatusOK)
	})
}

func TestAStandbyStaysReadyThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t)
		client := cluster.Client()
		informer.New[*corev1.Pod](client)
		m := monitor.New(monitor.Config{Client: client, Queues: []monitor.Queue{idleQueue("pods")}, Leader: fixedLeader{}})
		start(t, runner(client))
		want(t, m, "/readyz", http.StatusOK)

		forbid(cluster, "pods")
		cluster.CutWatches()
		time.Sleep(time.Minute)
		want(t, m, "/readyz", http.StatusOK)
		want(t, m, "/debug/queues", http.StatusOK, "this replica is a standby", ">failing<", "no role allows it")
	})
}

func runner(client *informer.Client) informer.Runner {
	return informer.RunnerFunc(func(ctx context.Context) error { return client.Run(ctx) })
}

func TestAStuckHandlerIsNamedWhetherOrNotItHoldsUpTheStart(t *testing.T) {
	for code, atStart := range map[int]bool{http.StatusServiceUnavailable: true, http.StatusOK: false} {
		synctest.Test(t, func(t *testing.T) {
			cluster := informertest.NewCluster(t)
			client := cluster.Client()
			nodes := informer.New[*corev1.Node](client)
			nodes.AddEventHandler(handler.ObjectHandler(func(*corev1.Node) { <-t.Context().Done() }))
			m := monitor.New(monitor.Config{Client: client})
			if !atStart {
				start(t, runner(client))
			}
			for _, name := range []string{"a", "b", "c"} {
				if _, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
					t.Fatal(err)
				}
			}
			if atStart {
				start(t, runner(client))
			}
			time.Sleep(time.Hour)
			want(t, m, "/readyz", code, "nodes: the handler added at monitor/probes_test.go:", "1h0m0s", "2 events wait")
			want(t, m, "/debug/queues", http.StatusOK, "monitor/probes_test.go:")
			wantSeries(t, m, `reconq_informer_handler_backlog{resource="nodes"} 2`, `reconq_informer_longest_running_handler_seconds{resource="nodes"} 3600`)
		})
	}
}

func TestAnAbsentOptionalResourceFiresNoAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t)
		client := cluster.Client()
		informer.New[*corev1.Node](client, informer.Optional())
		informer.New[*corev1.Pod](client, informer.Optional())
		forbid(cluster, "nodes")
		cluster.Fail(informertest.Fault{Resource: "pods"})
		start(t, runner(client))
		wantSeries(t, monitor.New(monitor.Config{Client: client}), `reconq_informer_healthy{resource="nodes"} 1`,
			`reconq_informer_synced{resource="nodes"} 0`, `reconq_informer_healthy{resource="pods"} 0`)
	})
}

// A checkedLeader is a leader that may not be ready.
type checkedLeader struct {
	fixedLeader
	ready error
}

func (l *checkedLeader) Ready() error { return l.ready }

func TestAReplicaThatCannotLeadIsNotReady(t *testing.T) {
	leader := &checkedLeader{ready: errors.New("leases are forbidden")}
	m := monitor.New(monitor.Config{Queues: []monitor.Queue{idleQueue("web")}, Leader: leader})
	want(t, m, "/readyz", http.StatusServiceUnavailable, "cannot lead", "leases are forbidden")
	want(t, m, "/healthz", http.StatusOK)
	want(t, m, "/debug/queues", http.StatusOK, ">not ready<", "leases are forbidden", "this replica is a standby")
	want(t, m, "/debug/queues?format=json", http.StatusOK, `"ready":false`, `"notReady":"this replica cannot lead: leases are forbidden"`)

	leader.ready, leader.err = nil, errors.New("a passing outage")
	want(t, m, "/readyz", http.StatusOK)
	want(t, m, "/debug/queues", http.StatusOK, ">ready<")
}

func TestReadyReplacesTheWholeDefaultTest(t *testing.T) {
	client := informertest.NewCluster(t).Client()
	informer.New[*corev1.Pod](client)
	var verdict error
	m := monitor.New(monitor.Config{
		Client: client, Queues: []monitor.Queue{idleQueue("web")},
		Leader: &checkedLeader{ready: errors.New("leases are forbidden")},
		Ready:  func() error { return verdict },
	})
	if body := want(t, m, "/readyz", http.StatusOK); body != "ok\n" {
		t.Errorf("/readyz says %q", body)
	}
	want(t, m, "/debug/queues", http.StatusOK, ">ready<", "not running: the caches have not synced")

	verdict = errors.New("no certificate yet")
	want(t, m, "/readyz", http.StatusServiceUnavailable, "no certificate yet")
	want(t, m, "/debug/queues", http.StatusOK, ">not ready<", "no certificate yet")
}

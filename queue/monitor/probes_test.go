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

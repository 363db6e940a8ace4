package informer_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestARestartThatForcesARelistLosesAndInventsNoEvent(t *testing.T) {
	t.Parallel()
	harness.EachMode(t, func(t *testing.T, s *harness.Server) {
		r := newRig(t, s)
		for _, name := range []string{"changed", "deleted", "replaced", "untouched"} {
			r.put(r.configMap(name))
		}
		maps := watch[*corev1.ConfigMap](r)
		events := record(maps)
		r.start()
		events.take()

		release := r.proxy.HoldWatches()
		r.edit("changed", "new")
		r.remove("deleted")
		r.remove("replaced")
		r.put(r.configMap("replaced"))
		r.put(r.configMap("fleeting"))
		r.remove("fleeting")
		must(maps.Create(r.ctx, r.configMap("ours")))(t)
		r.expect(events, "add ours")
		compact(t, s, r.put(r.configMap("added")).ResourceVersion)
		s.Kill(t)
		r.proxy.CutWatches()
		r.await("Err tells of the outage", func() bool { return maps.Err() != nil })
		release()

		equal(t, "the cache in the outage", len(must(maps.List("", nil))(t)), 5)
		r.requests.take()
		s.Restart(t)
		start := time.Now()
		r.await("the cache has recovered", func() bool { return must(maps.Get(r.key("added")))(t) != nil && maps.Err() == nil })
		t.Logf("recovered %v after the server", time.Since(start).Round(100*time.Millisecond))
		if !slices.ContainsFunc(r.requests.all(), func(line string) bool {
			return strings.Contains(line, "sendInitialEvents") || strings.Contains(line, "NotOlderThan")
		}) {
			t.Errorf("the requests were %q, want a relist", r.requests.all())
		}

		r.put(r.configMap("last"))
		r.await("the last event has come", func() bool { return slices.Contains(events.all(), "add last") })
		got := events.take()
		name := func(event string) string { return strings.TrimSuffix(strings.Fields(event)[1], ":") }
		slices.SortStableFunc(got, func(a, b string) int { return strings.Compare(name(a), name(b)) })
		equal(t, "events", got, []string{"add added", "update changed", "delete deleted: Gone", "add last", "delete replaced: Gone", "add replaced"})

		var want []*corev1.ConfigMap
		for _, m := range must(r.kube.CoreV1().ConfigMaps(r.namespace).List(r.ctx, metav1.ListOptions{}))(t).Items {
			m.ManagedFields = nil
			want = append(want, &m)
		}
		equal(t, "the cache", must(maps.List("", nil))(t), want)
	})
}

// compact makes etcd forget the history before a version.
func compact(t *testing.T, s *harness.Server, version string) {
	body := strings.NewReader(fmt.Sprintf(`{"revision":%q}`, version))
	resp, err := http.Post(s.EtcdURL()+"/v3/kv/compaction", "application/json", body)
	check(t, err)
	defer resp.Body.Close()
	equal(t, "etcd's answer", resp.StatusCode, http.StatusOK)
}

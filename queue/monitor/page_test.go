package monitor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/monitor"
)

// keysIn returns the first queue's keys in the JSON form.
func keysIn(t *testing.T, m *monitor.Monitor, query string) []queue.KeyStatus {
	t.Helper()
	var report struct{ Queues []queue.Snapshot }
	if err := json.Unmarshal([]byte(want(t, m, "/debug/queues?format=json&"+query, http.StatusOK)), &report); err != nil {
		t.Fatal(err)
	}
	return report.Queues[0].Keys
}

func TestThePageSaysWhyEachKeyRunsOrWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New("web", queue.WithReconciler(func(ctx context.Context, key string) error {
			switch key {
			case "flaky":
				return queue.RetryAfter(errors.New("registry is down"), time.Minute)
			case "broken":
				return queue.Permanent(errors.New("no such image"))
			}
			<-ctx.Done()
			return nil
		}))
		m := monitorOf(q)
		start(t, q)
		q.Add("flaky")
		q.Add("broken")
		q.AddObject(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "slow"}})
		synctest.Wait()
		q.Add("next")
		q.AddAfter("later", time.Hour)
		time.Sleep(15 * time.Second)

		var got []string
		for _, k := range keysIn(t, m, "") {
			got = append(got, fmt.Sprintf("%s %s %d %q %q", k.Key, k.State, k.Attempts, k.Causes, k.LastError))
		}
		if diff := cmp.Diff([]string{
			`shop/slow running 1 ["event on Pod shop/slow"] ""`,
			`flaky retrying 1 ["add" "retry"] "registry is down"`,
			`broken abandoned 1 ["add"] "no such image"`,
			`next ready 0 ["add"] ""`,
			`later scheduled 0 ["timer"] ""`,
		}, got); diff != "" {
			t.Errorf("keys (-want +got):\n%s", diff)
		}
		want(t, m, "/debug/queues", http.StatusOK,
			"for 15s", "event on Pod shop/slow", "in 45s", "registry is down",
			"on a change", "no such image", "when a worker is free", "in 59m45s")
	})
}

func TestThePageNamesTheSecretThatAKeyWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := informertest.NewCluster(t, informertest.WithObjects(
			&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "tls"}},
		)).Client()
		secrets := informer.New[*corev1.Secret](client)
		q := queue.New("web", queue.WithReconciler(func(ctx context.Context, name string) error {
			_, listErr := secrets.FetchList(ctx, "shop", labels.SelectorFromSet(labels.Set{"app": "web"}))
			secret, err := secrets.Fetch(ctx, types.NamespacedName{Namespace: "shop", Name: name})
			if secret == nil && err == nil {
				return queue.Waiting("SecretMissing", "there is no certificate")
			}
			return errors.Join(listErr, err)
		}))
		q.Add("tls")
		q.Add("tsl")
		m := monitorOf(q)
		start(t, informer.RunnerFunc(func(ctx context.Context) error { return client.Run(ctx, q) }))
		time.Sleep(time.Second)

		var got []string
		for _, k := range keysIn(t, m, "") {
			got = append(got, fmt.Sprint(k.Key, " ", k.State, " ", k.Fetched))
		}
		if diff := cmp.Diff([]string{
			"tsl waiting [{Secret shop/tsl true} {each Secret in shop with app=web false}]",
			"tls idle [{Secret shop/tls false} {each Secret in shop with app=web false}]",
		}, got); diff != "" {
			t.Errorf("keys (-want +got):\n%s", diff)
		}
		want(t, m, "/debug/queues", http.StatusOK, `Secret shop/tsl <span class="tag absent">`, "SecretMissing", "there is no certificate")
		wantSeries(t, m, `reconq_queue_keys{name="web",state="waiting"} 1`, `reconq_reconcile_total{name="web",outcome="waiting"} 1`)
	})
}

func TestThePageMarksASlowRunAndShowsATasksFailures(t *testing.T) {
	q := stagedQueue{idleQueue("web"), []queue.KeyStatus{{
		Key: "a", State: queue.Running, Started: time.Now().Add(-time.Hour), Dependencies: 12, Fetched: make([]queue.Dependency, 10),
		Tasks: []queue.TaskStatus{{Name: "backup", State: "stopped", Failures: 3, LastError: "the bucket is full"}},
	}}}
	want(t, monitorOf(q), "/debug/queues", http.StatusOK, `"tag slow"`, "and 2 more", "<code>backup</code>", "3 failures: the bucket is full")
}

func TestThePageSaysWhyTheLeaseIsOutOfReach(t *testing.T) {
	m := monitor.New(monitor.Config{Leader: fixedLeader{err: errors.New("leases are forbidden")}})
	want(t, m, "/debug/queues", http.StatusOK, "standby", "leases are forbidden")
	want(t, m, "/debug/queues?format=json", http.StatusOK, `"leading":false`, `"error":"leases are forbidden"`)
}

func TestALongQueueIsCutShortAndCanBeSearched(t *testing.T) {
	q := idleQueue("web")
	for i := range 12_345 {
		q.Add(fmt.Sprint("key-", i))
	}
	m := monitorOf(q)
	want(t, m, "/debug/queues", http.StatusOK, "100 of 12,345 keys", "when the queue runs")
	want(t, m, "/debug/queues?key=key", http.StatusOK, "first 100 matches")
	want(t, m, "/debug/queues?key=absent", http.StatusOK, "No key here contains")
	for query, n := range map[string]int{"": 100, "limit=1000": 1000, "key=+y-1234+": 6, "key=absent": 0} {
		if got := len(keysIn(t, m, query)); got != n {
			t.Errorf("?%s gives %d keys, want %d", query, got, n)
		}
	}
	if got := keysIn(t, m, "key=key-12&limit=1")[0].Key; got != "key-12" {
		t.Errorf("the first match is %q, want the exact one", got)
	}
}

func TestAMassOfRetriesDoesNotHideAnAbandonedKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New("web", queue.WithReconciler(func(_ context.Context, key string) error {
			if key == "broken" {
				return queue.Permanent(errors.New("no such image"))
			}
			return queue.RetryAfter(errors.New("registry is down"), time.Hour)
		}))
		q.Add("broken")
		for i := range 500 {
			q.Add(fmt.Sprint("key-", i))
		}
		start(t, q)
		want(t, monitorOf(q), "/debug/queues", http.StatusOK, "100 of 501 keys", "registry is down", "no such image")
	})
}

func TestALimitKeepsTheInformersInTrouble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t)
		forbid(cluster, "secrets")
		client := cluster.Client()
		informer.New[*corev1.Pod](client)
		informer.New[*corev1.Secret](client)
		start(t, runner(client))
		want(t, monitor.New(monitor.Config{Client: client}), "/debug/queues?limit=1", http.StatusOK, "no role allows it", "1 of 2 informers")
	})
}

func TestTextStaysTextAndIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const markup = `"><b>bold</b>`
		long := markup + strings.Repeat("é", 1<<20)
		q := queue.New(markup, queue.WithReconciler(func(context.Context, string) error { return queue.Permanent(errors.New(long)) }))
		q.Add(long)
		m := monitor.New(monitor.Config{Queues: []monitor.Queue{q}, Leader: fixedLeader{err: errors.New(long)}})
		start(t, q)
		for _, format := range []string{"html", "json"} {
			body := want(t, m, "/debug/queues?format="+format+"&key="+url.QueryEscape(markup), http.StatusOK, "é…")
			if strings.Contains(body, "<b>") || len(body) > 20_000 {
				t.Errorf("the %s form has markup, or too many bytes (%d):\n%.20000s", format, len(body), body)
			}
		}
	})
}

func TestABadQueryIsRefusedByName(t *testing.T) {
	m := monitorOf()
	for query, message := range map[string]string{
		"limit=0":                          "limit must be",
		"limit=1001":                       "limit must be",
		"limit=many":                       "limit must be",
		"format=xml":                       "format must be",
		"key=%zz":                          "bad query",
		"key=" + strings.Repeat("k", 2049): "key must be at most",
	} {
		want(t, m, "/debug/queues?"+query, http.StatusBadRequest, message)
	}
}

func TestAClientThatAcceptsJSONGetsIt(t *testing.T) {
	w, r := httptest.NewRecorder(), request("/debug/queues")
	r.Header.Set("Accept", "application/json")
	monitorOf().ServeHTTP(w, r)
	if !json.Valid(w.Body.Bytes()) || w.Header().Get("Content-Type") != "application/json" {
		t.Errorf("got %s:\n%s", w.Header().Get("Content-Type"), w.Body)
	}
}

// A slowQueue's searches last until done is closed.
type slowQueue struct {
	monitor.Queue
	done chan struct{}
}

func (q slowQueue) Search(text string, maxKeys int) queue.Snapshot {
	if text != "" {
		<-q.done
	}
	return q.Queue.Search(text, maxKeys)
}

func TestASearchHoldsUpOnlyOtherSearches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := slowQueue{idleQueue("web"), make(chan struct{})}
		defer close(q.done)
		m := monitorOf(q)
		go get(m, "/debug/queues?key=first")
		synctest.Wait()
		want(t, m, "/debug/queues", http.StatusOK)

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		w := httptest.NewRecorder()
		m.ServeHTTP(w, request("/debug/queues?key=second").WithContext(ctx))
		if w.Code != http.StatusServiceUnavailable {
			t.Errorf("a search that never had its turn has status %d, want 503", w.Code)
		}
	})
}

// A stagedQueue shows the keys that it is given.
type stagedQueue struct {
	monitor.Queue
	keys []queue.KeyStatus
}

func (q stagedQueue) Search(text string, maxKeys int) queue.Snapshot {
	s := q.Queue.Search(text, maxKeys)
	s.Keys = q.keys
	return s
}

func TestThePageSaysWhatALoopingKeyChangesAndWhoElseDoes(t *testing.T) {
	phrases := []string{">looping<", "1,234 laps, ", "changing Deployment shop/web", "asking to run again at once", "also changed by the field manager", "<code>autoscaler</code>"}
	for _, c := range []struct {
		loop *queue.Loop
		want []string
	}{
		{nil, nil},
		{&queue.Loop{Laps: 1234}, []string{phrases[0], phrases[1], phrases[3]}},
		{&queue.Loop{Laps: 1234, Object: "Deployment shop/web"}, phrases[:3]},
		{&queue.Loop{Laps: 1234, Object: "Deployment shop/web", Rival: "autoscaler"}, slices.Concat(phrases[:3], phrases[4:])},
	} {
		m := monitorOf(stagedQueue{idleQueue("web"), []queue.KeyStatus{{Key: "a", State: queue.Ready, Loop: c.loop}}})
		body := want(t, m, "/debug/queues", http.StatusOK, "</html>")
		got := slices.DeleteFunc(slices.Clone(phrases), func(phrase string) bool { return !strings.Contains(body, phrase) })
		if !slices.Equal(got, c.want) {
			t.Errorf("for %+v the page says %q, want %q", c.loop, got, c.want)
		}
		if diff := cmp.Diff(c.loop, keysIn(t, m, "")[0].Loop); diff != "" {
			t.Errorf("the JSON form (-want +got):\n%s", diff)
		}
	}
}

func TestEveryTextOfAMegabyteIsClipped(t *testing.T) {
	long := "<b>" + strings.Repeat("é", 1<<19)
	q := stagedQueue{idleQueue(long), []queue.KeyStatus{{
		Key: long, State: queue.Retrying, LastError: long, Causes: []string{long, long}, Loop: &queue.Loop{Object: long, Rival: long},
		Wait: &queue.Wait{Reason: long, Message: long}, Fetched: []queue.Dependency{{Name: long}},
		Tasks: []queue.TaskStatus{{Name: long, Failures: 1, LastError: long}},
	}}}
	m := monitor.New(monitor.Config{Queues: []monitor.Queue{q}, Ready: func() error { return errors.New(long) }})
	for target, texts := range map[string]int{"/debug/queues": 13, "/debug/queues?format=json": 13, "/readyz": 1} {
		body := get(m, target).Body.String()
		if clipped := strings.Count(body, "é…"); clipped != texts || len(body) > 40_000 {
			t.Errorf("%s has %d bytes and %d clipped texts, want %d", target, len(body), clipped, texts)
		}
	}
	if strings.Contains(get(m, "/debug/queues").Body.String(), "<b>") {
		t.Error("the page has a text's markup")
	}
	if k := q.keys[0]; k.Key != long || k.Causes[0] != long || k.Loop.Rival != long || k.Wait.Reason != long || k.Fetched[0].Name != long || k.Tasks[0].Name != long {
		t.Error("the queue's own snapshot was clipped")
	}
}

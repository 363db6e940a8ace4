package reconq_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	goruntime "runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

// A widget is of a kind that only the Client's scheme knows.
type widget struct{ corev1.ConfigMap }

// recordAndEnd runs a program whose last act is to record n Events. It returns the Events
// that the cluster then has, and how long the program took.
func recordAndEnd(t *testing.T, cluster *informertest.Cluster, cfg *rest.Config, n int) ([]eventsv1.Event, time.Duration) {
	t.Helper()
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, &widget{})
	began := time.Now()
	err := reconq.Run(t.Context(), cfg, "widgets", func(app *reconq.App) error {
		app.Add(informer.RunnerFunc(func(context.Context) error {
			for i := range n {
				app.Events.Eventf(&widget{*configMap("default", fmt.Sprint("w", i))}, nil, corev1.EventTypeNormal, "Made", "Make", "it was made%s", strings.Repeat("!", 100*i))
			}
			return reconq.ErrDone
		}))
		return nil
	}, informer.WithScheme(scheme))
	took := time.Since(began)
	if err != nil {
		t.Fatal(err)
	}
	list, err := kubernetes.NewForConfigOrDie(cluster.Config()).EventsV1().Events("default").List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range list.Items {
		if len(e.Note) > 1024 || !strings.HasPrefix(e.Note, "it was made") {
			t.Errorf("a real server would not take the note %.20q, of %d bytes", e.Note, len(e.Note))
		}
	}
	return list.Items, took
}

func TestTheLastEventsAreSentBeforeRunReturns(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		cfg := slowed(cluster.Config(), 500*time.Millisecond)
		cfg.QPS, cfg.Burst = 0, 0 // as from a kubeconfig
		events, took := recordAndEnd(t, cluster, cfg, 150)
		if len(events) != 150 || took >= 2*time.Second {
			t.Fatalf("%d of 150 Events were sent, in %v", len(events), took)
		}
		if e := events[0]; e.ReportingController != "widgets" || e.Regarding.Kind != "Widget" || e.Regarding.APIVersion != "example.com/v1" {
			t.Errorf("%q reported on %+v", e.ReportingController, e.Regarding)
		}
	})
}

func TestEventsHoldUpTheStopForTwoSecondsAtMost(t *testing.T) {
	for n, want := range map[int]time.Duration{0: 0, 1: 2 * time.Second} {
		inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
			events, took := recordAndEnd(t, cluster, slowed(cluster.Config(), time.Hour), n)
			if len(events) != 0 || took != want {
				t.Errorf("with %d Events for a server that hangs, %d were sent and the stop took %v; want none and %v", n, len(events), took, want)
			}
		})
	}
}

// recording starts a program, and returns its recorder.
func recording(cluster *informertest.Cluster, cfg *rest.Config, log *logbook) (recorder events.EventRecorder) {
	setUp := make(chan struct{})
	cluster.Start(func(ctx context.Context) error {
		return reconq.Run(log.in(ctx), cfg, "test", func(app *reconq.App) error {
			recorder = app.Events
			close(setUp)
			return nil
		})
	})
	<-setUp
	return recorder
}

// expectEvents compares the Events, in the order in which they were last seen, as "action note xcount".
func expectEvents(t *testing.T, cluster *informertest.Cluster, want ...string) {
	t.Helper()
	cluster.Settle()
	list, err := kubernetes.NewForConfigOrDie(cluster.Config()).EventsV1().Events("").List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	seriesOf := func(e eventsv1.Event) *eventsv1.EventSeries {
		return cmp.Or(e.Series, &eventsv1.EventSeries{Count: 1, LastObservedTime: e.EventTime})
	}
	slices.SortFunc(list.Items, func(a, b eventsv1.Event) int {
		return seriesOf(a).LastObservedTime.Compare(seriesOf(b).LastObservedTime.Time)
	})
	var got []string
	for _, e := range list.Items {
		got = append(got, fmt.Sprintf("%s %s x%d", e.Action, e.Note, seriesOf(e).Count))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the Events are %q, want %q", got, want)
	}
}

func warn(recorder events.EventRecorder, name string, notes ...string) {
	for _, note := range notes {
		recorder.Eventf(configMap("default", name), nil, corev1.EventTypeWarning, "NotDeployed", "Deploy", "%s", note)
	}
}

func TestEventsShowTheLatestCause(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		recorder := recording(cluster, cluster.Config(), new(logbook))
		warn(recorder, "a", "quota", "webhook", "taken")
		expectEvents(t, cluster, "Deploy quota x1", "Deploy webhook x1", "Deploy taken x1")
		warn(recorder, "a", "quota", "taken")
		cluster.Settle()
		warn(recorder, "a", "quota")
		expectEvents(t, cluster, "Deploy webhook x1", "Deploy taken x2", "Deploy quota x3")
	})
}

func TestARepeatedEventCostsFewRequests(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		recorder := recording(cluster, cluster.Config(), new(logbook))
		for range 100 {
			warn(recorder, "a", "quota")
			time.Sleep(time.Second)
		}
		if writes := cluster.TakeWrites(); len(writes) != 7 {
			t.Errorf("100 repeats made the writes %q", writes)
		}
		time.Sleep(5 * time.Minute)
		err := kubernetes.NewForConfigOrDie(cluster.Config()).EventsV1().Events("default").DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})
		if err != nil { // A real server lets an Event expire.
			t.Fatal(err)
		}
		warn(recorder, "a", "quota")
		expectEvents(t, cluster, "Deploy quota x101")
	})
}

// This test is on real time, where only Settle's count of work can wait for an Event.
func TestSettleWaitsForAnEventThatIsMadeValid(t *testing.T) {
	cluster := informertest.NewCluster(t)
	recorder := recording(cluster, slowed(cluster.Config(), 20*time.Millisecond), new(logbook))
	recorder.Eventf(configMap("", "system:no/name"), nil, corev1.EventTypeNormal, "Made", "", "bad %s", "\xff")
	expectEvents(t, cluster, "Made bad \uFFFD x1")
}

func TestAnEventOutlastsAnOutage(t *testing.T) {
	for _, outage := range []error{apierrors.NewServiceUnavailable("down"), apierrors.NewTimeoutError("etcd is slow", 0)} {
		inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
			lift := cluster.Fail(informertest.Fault{Verb: "create", Resource: "events", Err: outage})
			warn(recording(cluster, cluster.Config(), new(logbook)), "a", "quota")
			time.Sleep(time.Minute)
			lift()
			expectEvents(t, cluster, "Deploy quota x1")
		})
	}
}

func TestAFloodOfEventsHasABoundedBacklogThatKeepsTheNewest(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		var sent, newest atomic.Int64
		cfg, log := cluster.Config(), new(logbook)
		cfg.Wrap(func(http.RoundTripper) http.RoundTripper { // It spares the cluster the work of storing them.
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				time.Sleep(time.Second)
				body, err := io.ReadAll(r.Body)
				sent.Add(1)
				newest.Add(int64(bytes.Count(body, []byte("the newest"))))
				return &http.Response{StatusCode: http.StatusCreated, Header: http.Header{"Content-Type": r.Header["Content-Type"]}, Body: io.NopCloser(bytes.NewReader(body))}, err
			})
		})
		recorder := recording(cluster, cfg, log)
		before := goruntime.NumGoroutine()
		for _, name := range numbered("map", 12_000) {
			warn(recorder, name, "quota")
		}
		warn(recorder, "last", "the newest")
		synctest.Wait()
		goroutines := goruntime.NumGoroutine() - before
		cluster.Settle()
		if goroutines > 200 || sent.Load() < 10_000 || sent.Load() > 10_064 || newest.Load() != 1 || len(log.errors()) != 3 {
			t.Errorf("%d goroutines sent %d Events, the newest %d times, and logged %q", goroutines, sent.Load(), newest.Load(), log.errors())
		}
	})
}

func TestRefusedEventsMakeFewLogLines(t *testing.T) {
	inCluster(t, func(t *testing.T, cluster *informertest.Cluster) {
		cluster.Fail(informertest.Fault{Verb: "create", Resource: "events", Err: apierrors.NewForbidden(schema.GroupResource{Resource: "events"}, "", errBroken)})
		log := new(logbook)
		recorder := recording(cluster, cluster.Config(), log)
		for _, name := range numbered("map", 1000) {
			warn(recorder, name, "a secret")
		}
		expectEvents(t, cluster)
		if got := log.errors(); len(got) != 3 || !strings.Contains(got[0], "forbidden") || strings.Contains(got[0], "a secret") {
			t.Errorf("the log has %q", got)
		}
	})
}

package reconq_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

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

package informertest_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

func TestAPanicFailsTheTestUnlessItIsTaken(t *testing.T) {
	type cm = *corev1.ConfigMap
	for want, setUp := range map[string]func(*informer.Client) []informer.Runner{
		"configmaps default/a: a handler panicked: boom": func(c *informer.Client) []informer.Runner {
			informer.New[cm](c).AddEventHandler(handler.ObjectHandler(func(cm) { panic("boom") }))
			return nil
		},
		"configmaps default/a: ObjectFilter panicked: boom": func(c *informer.Client) []informer.Runner {
			informer.NewFiltered(c, informer.Filter[cm]{ObjectFilter: func(cm) bool { panic("boom") }})
			return nil
		},
		"configmaps default/a: an index function panicked: boom": func(c *informer.Client) []informer.Runner {
			informer.NewIndex(informer.New[cm](c), func(cm) []string { panic("boom") })
			return nil
		},
		`queue "q", key a: panic: boom`: func(*informer.Client) []informer.Runner {
			q := queue.New("q", queue.WithReconciler(func(context.Context, string) error { panic("boom") }), queue.WithMaxAttempts(1))
			q.Add("a")
			return []informer.Runner{q}
		},
	} {
		start := func(t testing.TB) *informertest.Cluster {
			cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")))
			client := cluster.Client()
			cluster.Run(client, setUp(client)...)
			cluster.Settle()
			return cluster
		}
		failsWith(t, func(t testing.TB) { start(t) }, want, "TakePanics", "panics_test.go")

		synctest.Test(t, func(t *testing.T) {
			if got := start(t).TakePanics(); len(got) != 1 || !strings.HasPrefix(got[0].Error(), want) {
				t.Errorf("TakePanics = %v, want one with %q", got, want)
			}
		})
	}
}

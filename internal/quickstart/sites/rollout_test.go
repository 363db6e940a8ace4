package main

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

// An errorCatcher is a log that fails the test if it is given an error.
type errorCatcher struct{ t *testing.T }

func (c errorCatcher) Write(line []byte) (int, error) {
	if line[0] == 'E' {
		c.t.Errorf("the log has %s", line)
	}
	return len(line), nil
}

func TestASlowRolloutLogsNoError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site := newSite()
		site.Spec.Replicas = 30
		cluster := informertest.NewCluster(t, informertest.WithScheme(newScheme()), informertest.WithFiles("crd.yaml"), informertest.WithObjects(site))
		logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(errorCatcher{t})))
		cluster.Start(func(ctx context.Context) error {
			return reconq.Run(klog.NewContext(ctx, logger), cluster.Config(), "sites", setup, informer.WithScheme(newScheme()))
		})
		cluster.Settle()

		deployments := kubernetes.NewForConfigOrDie(cluster.Config()).AppsV1().Deployments("default")
		for ready := 1; ready <= 30; ready++ {
			time.Sleep(3 * time.Second)
			patch := fmt.Appendf(nil, `{"status":{"replicas":30,"readyReplicas":%d}}`, ready)
			if _, err := deployments.Patch(t.Context(), "blog", types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
				t.Fatal(err)
			}
		}
		cluster.Settle()
		if site, err := informer.NewWriter[*Site](cluster.Client()).GetLive(t.Context(), blog); err != nil || site.Status.Ready != 30 {
			t.Errorf("got %+v and %v, want a Site with 30 ready", site, err)
		}
	})
}

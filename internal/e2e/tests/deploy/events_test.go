package deploy_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestARealServerStoresEveryEventAndKubectlShowsTheLatestLast(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Streaming)
	apply(t, s, sitesFolder(t), "rbac.yaml")
	var app *reconq.App
	account := s.Account(t, namespace, "sites")
	ctx, stop := context.WithCancel(t.Context())
	running, ended := make(chan struct{}), make(chan error)
	go func() {
		ended <- reconq.Run(ctx, account, "sites", func(a *reconq.App) error {
			app = a
			a.Add(informer.RunnerFunc(func(context.Context) error {
				close(running)
				return nil
			}))
			return nil
		})
	}()
	<-running
	defer func() {
		stop()
		must(t, <-ended)
	}()

	// record adds an Event with no action, about an object whose name could not be an Event's.
	record := func(note, want string) {
		t.Helper()
		app.Events.Eventf(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "system:node"}}, nil, corev1.EventTypeWarning, "NotDeployed", "", "%s", note)
		harness.Eventually(t, "the Events end in "+want, func() error {
			got := s.Kubectl(t, "events", "--for=node/system:node", "-o", "jsonpath={range .items[*]}{.message}x{.series.count};{end}")
			if !strings.HasSuffix(got, want) {
				return fmt.Errorf("they are %s", got)
			}
			return nil
		})
	}
	record("quota", "quotax;")
	record("webhook", "quotax;webhookx;")
	record("quota", "webhookx;quotax2;")
	record("\xff"+strings.Repeat("é", 1000), "é…x;")
}

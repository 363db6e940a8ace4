package bridge_test

import (
	"context"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestANewLeaderWhoseWatchLagsSeesTheLastLeadersChild(t *testing.T) {
	wipeAfter(t, corev1.SchemeGroupVersion.WithKind("ConfigMap"), coordinationv1.SchemeGroupVersion.WithKind("Lease"), corev1.SchemeGroupVersion.WithKind("Event"))
	o := complete(ctrl.Options{
		LeaderElection: true, LeaderElectionNamespace: "a", LeaderElectionID: "takeover",
		LeaderElectionReleaseOnCancel: true, RetryPeriod: new(200 * time.Millisecond),
	})
	leader := must(bridged(server.Config(), o))
	stop := start(t, leader)

	proxy := must(harness.NewProxy(server.Config()))
	t.Cleanup(proxy.Close)
	standby := must(bridged(proxy.Config(), o))
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "child"}}
	must(standby.GetCache().GetInformer(t.Context(), child))
	firstRead := make(chan error, 1)
	check(standby.Add(manager.RunnableFunc(func(context.Context) error {
		firstRead <- read(standby, child.DeepCopy())
		return nil
	})))
	go func() {
		standby.GetCache().WaitForCacheSync(t.Context())
		proxy.DelayWatches(2 * time.Second)
		check(leader.GetClient().Create(t.Context(), child))
		stop()
	}()
	start(t, standby)
	if err := <-firstRead; err != nil {
		t.Errorf("the new leader's first read: %v", err)
	}
}

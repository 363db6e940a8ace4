package lease_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// A real server stores nothing for a write that changes nothing, and answers it with
// success. So a renewal that repeated a renewTime would be hidden from the standby.
//
// The test measures to half a second, so it runs alone.
func TestALeaderWhoseRenewalLandedUnansweredStillStopsBeforeItsSuccessorStarts(t *testing.T) {
	var (
		armed    atomic.Bool
		renewals atomic.Int32 // It counts those that landed since the fault was armed.
	)
	cfg := server.Config()
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if renewals.Load() < 2 {
				resp, err := next.RoundTrip(req)
				if err != nil || !armed.Load() || req.Method != http.MethodPut {
					return resp, err
				}
				n := renewals.Add(1)
				if n == 2 {
					return resp, nil
				}
				_ = resp.Body.Close()
			}
			<-req.Context().Done()
			return nil, req.Context().Err()
		})
	})
	a := startCandidate(t, cfg, namespace, "unanswered")
	await(t, "the first replica leads", a.started)
	b := startCandidate(t, server.Config(), namespace, "unanswered")
	harness.Eventually(t, "the standby is ready", b.Ready)

	armed.Store(true)
	stopped := await(t, "the leader stops", a.stopped)
	stored, err := coordinationclient.NewForConfigOrDie(server.Config()).Leases(namespace).Get(t.Context(), "unanswered", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	started := await(t, "the standby leads", b.started)

	const lateTimer = 500 * time.Millisecond // A busy machine may be this late in stopping the leader.
	if n := renewals.Load(); n != 2 {
		t.Fatalf("%d renewals landed, want 2", n)
	}
	if worked := stopped.Sub(stored.Spec.RenewTime.Time); worked > retryPeriod+renewDeadline+lateTimer {
		t.Errorf("the leader worked for %v after the stored renewTime, want %v", worked, retryPeriod+renewDeadline)
	}
	margin := started.Sub(stopped)
	if want := leaseDuration - renewDeadline - retryPeriod; margin < want-lateTimer {
		t.Errorf("the successor started %v after the leader stopped, want at least %v", margin, want)
	}
	t.Logf("the successor started %v after the leader stopped", margin)
}

// A real server creates a Lease for an update, unless the update names a UID.
func TestADeletedLeaseIsWaitedOut(t *testing.T) {
	t.Parallel()
	network, err := harness.NewProxy(server.Config())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(network.Close)
	a := startCandidate(t, network.Config(), namespace, "deleted")
	await(t, "the first replica leads", a.started)
	b := startCandidate(t, server.Config(), namespace, "deleted")
	harness.Eventually(t, "the standby is ready", b.Ready)

	network.Fail(func(*http.Request) int { return http.StatusServiceUnavailable })
	deleted := time.Now()
	server.Kubectl(t, "delete", "lease", "deleted", "--namespace", namespace)
	stopped := await(t, "the leader stops", a.stopped)
	started := await(t, "the standby leads", b.started)
	if started.Before(stopped) || started.Sub(deleted) < leaseDuration {
		t.Errorf("the leader stopped %v after the deletion, and the standby started after %v; want it to wait for %v",
			stopped.Sub(deleted), started.Sub(deleted), leaseDuration)
	}
}

package lease_test

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

// startElector runs client-go's elector for one term, and lets it try for the Lease once.
func (e *election) startElector(identity string, release bool) (started chan time.Time, stop func()) {
	e.t.Helper()
	started = make(chan time.Time, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: e.config.Namespace, Name: e.config.Name},
			Client:     coordinationclient.NewForConfigOrDie(e.server),
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration:   leaseDuration,
		RenewDeadline:   holdsFor - retryPeriod,
		RetryPeriod:     retryPeriod,
		ReleaseOnCancel: release,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { started <- time.Now() },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		e.t.Fatal(err)
	}
	ctx, stop := context.WithCancel(klog.NewContext(e.t.Context(), klog.Logger{}))
	go elector.Run(ctx)
	sleep(0)
	return started, stop
}

func TestClientGosElectorWaitsForALeaderAndSucceedsIt(t *testing.T) {
	for _, clean := range []bool{true, false} {
		elect(t, func(t *testing.T, e *election) {
			a := e.start("a")
			started, _ := e.startElector("old", false)
			sleep(5 * time.Minute)
			e.wantHolder("a")

			earliest, latest := time.Duration(0), slowestLook
			if !clean {
				a.suffer(blackHole)
				earliest, latest = leaseDuration, leaseDuration+2*slowestLook
			}
			renewed := e.lease().Spec.RenewTime.Time
			a.stop()
			after := await(t, started).Sub(renewed)
			if after < earliest || after > latest {
				t.Errorf("clean stop %v: the elector led after %v, want %v to %v", clean, after, earliest, latest)
			}
		})
	}
}

func TestAStandbyWaitsForClientGosElectorAndSucceedsIt(t *testing.T) {
	for _, clean := range []bool{true, false} {
		elect(t, func(t *testing.T, e *election) {
			_, stop := e.startElector("old", clean)
			j := newJob()
			e.start("b", j)
			sleep(5 * time.Minute)
			e.wantHolder("old")

			earliest := leaseDuration
			if clean {
				earliest = 0
			}
			renewed := e.lease().Spec.RenewTime.Time
			stop()
			after := await(t, j.started).Sub(renewed)
			if after < earliest || after > earliest+slowestLook {
				t.Errorf("clean stop %v: the standby led after %v, want %v and at most one look more", clean, after, earliest)
			}
		})
	}
}

func TestTheLeaseIsStoredAsClientGoStoresIt(t *testing.T) {
	// history returns the Lease as it is created, renewed and taken over.
	history := func(start func(e *election, identity string) (stop func())) (specs []coordinationv1.LeaseSpec) {
		elect(t, func(t *testing.T, e *election) {
			stop := start(e, "a")
			specs = append(specs, e.lease().Spec)
			sleep(3 * retryPeriod)
			specs = append(specs, e.lease().Spec)
			stop()
			sleep(time.Second)
			start(e, "b")
			specs = append(specs, e.lease().Spec)
		})
		return specs
	}
	want := history(func(e *election, identity string) func() {
		_, stop := e.startElector(identity, true)
		return stop
	})
	got := history(func(e *election, identity string) func() { return e.start(identity).stop })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the Lease differs from client-go's (-want +got):\n%s", diff)
	}
}

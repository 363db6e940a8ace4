package lease_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func TestOnlyTheLeaderWorks(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		ja, jb := newJob(), newJob()
		a, b := e.start("a", ja), e.start("b", jb)
		sleep(10 * time.Minute)

		e.wantHolder("a")
		if !a.IsLeader() || b.IsLeader() {
			t.Errorf("IsLeader: a %v, b %v; want a alone", a.IsLeader(), b.IsLeader())
		}
		if len(ja.started) != 1 || len(ja.cancelled) != 0 {
			t.Errorf("the leader started %d runs and cancelled %d, want 1 and 0", len(ja.started), len(ja.cancelled))
		}
		if len(jb.started) != 0 || jb.Len() != 1 {
			t.Errorf("the standby started %d runs and holds %d keys, want 0 and 1", len(jb.started), jb.Len())
		}
	})
}

func TestDefaultIdentitiesDifferOnOneHost(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a, b := e.start(""), e.start("")
		sleep(time.Minute)
		if !a.IsLeader() || b.IsLeader() {
			t.Errorf("IsLeader: a %v, b %v; want a alone", a.IsLeader(), b.IsLeader())
		}
	})
}

func TestACleanStopHoldsTheLeaseUntilRunsEndAndThenHandsOver(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		ja, jb := newJob(queue.WithGracePeriod(time.Hour)), newJob()
		a := e.start("a", ja)
		e.start("b", jb)

		a.stop()
		sleep(4 * leaseDuration)
		e.wantHolder("a")
		if len(ja.cancelled) != 0 {
			t.Fatal("the run lost its grace period")
		}

		close(ja.finish)
		finished := time.Now()
		if err := await(t, a.done); err != nil || a.IsLeader() {
			t.Fatalf("Run = %v, IsLeader = %v; want nil, false", err, a.IsLeader())
		}
		if took := await(t, jb.started).Sub(finished); took > slowestLook {
			t.Errorf("the standby took over after %v, want at most %v", took, slowestLook)
		}
	})
}

func TestAStoppingStandbyLeavesTheLeaseAlone(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		e.start("a")
		b := e.start("b")
		b.stop()
		if err := await(t, b.done); err != nil {
			t.Fatal(err)
		}
		e.wantHolder("a")
	})
}

func TestAStopReleasesALeaseWhoseRenewalWasInFlight(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a := e.start("a")
		a.suffer(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
			a.heal()
			if resp, err := server.RoundTrip(req); err == nil {
				_ = resp.Body.Close()
			}
			a.stop()
			return blackHole(req, server)
		})
		if err := await(t, a.done); err != nil {
			t.Fatal(err)
		}
		e.wantHolder("")
	})
}

func TestARunnersErrorStopsTheOthersAndReleasesTheLease(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		broken := errors.New("broken")
		a := e.start("a",
			informer.RunnerFunc(func(context.Context) error { return broken }),
			informer.RunnerFunc(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }),
		)
		if err := await(t, a.done); !errors.Is(err, broken) || errors.Is(err, context.Canceled) {
			t.Errorf("Run = %v, want %v alone", err, broken)
		}
		e.wantHolder("")
	})
}

func TestARunnersNilDoesNotEndTheTerm(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		calls := make(chan struct{}, 100)
		a := e.start("a", informer.RunnerFunc(func(context.Context) error { calls <- struct{}{}; return nil }))
		sleep(time.Minute)
		if !a.IsLeader() || len(calls) != 1 {
			t.Errorf("IsLeader = %v after %d calls, want true after 1", a.IsLeader(), len(calls))
		}
	})
}

func TestTheLeaseIsNotReleasedOverARunThatIgnoresCancellation(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		unstick := make(chan struct{})
		defer close(unstick)
		q := queue.New("stuck", queue.WithReconciler(func(context.Context, string) error { <-unstick; return nil }))
		q.Add("deaf")
		a := e.start("a", q)

		a.stop()
		if err := await(t, a.done); err == nil || !strings.Contains(err.Error(), "deaf") {
			t.Errorf("Run = %v, want an error that names the key", err)
		}
		e.wantHolder("a")
	})
}

func TestASecondRunIsRefusedOnlyWhileTheFirstGoesOn(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j := newJob()
		a := e.start("a", j)
		if err := a.Run(t.Context()); err == nil {
			t.Error("a concurrent Run returned nil")
		}
		a.stop()
		if err := await(t, a.done); err != nil {
			t.Fatal(err)
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := a.Run(ctx); err != nil || len(j.started) != 2 {
			t.Errorf("a later Run = %v, with %d runs in all; want nil and 2", err, len(j.started))
		}
	})
}

func TestRenewalsBypassTheControllersRateLimiter(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		e.server.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(0.001, 1)
		j := newJob()
		a := e.start("a", j)
		sleep(time.Minute)
		if !a.IsLeader() || len(j.cancelled) != 0 {
			t.Error("a throttled config cost the leader its Lease")
		}
	})
}

func TestErrSaysWhyTheLeaseIsOutOfReach(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a := e.start("a")
		a.suffer(func(*http.Request, http.RoundTripper) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader(""))}, nil
		})
		sleep(time.Minute)
		if !apierrors.IsForbidden(a.Err()) || a.IsLeader() {
			t.Errorf("Err = %v, IsLeader = %v; want Forbidden, false", a.Err(), a.IsLeader())
		}
		a.heal()
		sleep(slowestLook)
		if a.Err() != nil || !a.IsLeader() {
			t.Errorf("Err = %v, IsLeader = %v; want nil, true", a.Err(), a.IsLeader())
		}
	})
}

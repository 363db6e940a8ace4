package lease_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
)

func TestALeaderThatIsCutOffStopsBeforeItsSuccessorStartsAndCanLeadAgain(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		ja, jb := newJob(), newJob()
		a, b := e.start("a", ja), e.start("b", jb)
		await(t, ja.started)
		sleep(5 * time.Second)

		a.suffer(blackHole)
		renewed := e.lease().Spec.RenewTime.Time
		if after := await(t, ja.cancelled).Sub(renewed); after != holdsFor {
			t.Errorf("the run was cancelled %v after the last renewal, want %v", after, holdsFor)
		}
		if a.IsLeader() {
			t.Error("IsLeader is true after the loss")
		}
		if after := await(t, jb.started).Sub(renewed); after < leaseDuration {
			t.Errorf("the successor started %v after the last renewal, want at least %v", after, leaseDuration)
		}

		a.heal()
		b.stop()
		await(t, ja.started) // the interrupted key stayed queued
		e.wantHolder("a")
	})
}

func TestALostLeaseCancelsWithErrAbort(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		cause := make(chan error, 1)
		a := e.start("a", informer.RunnerFunc(func(ctx context.Context) error {
			<-ctx.Done()
			cause <- context.Cause(ctx)
			return context.Cause(ctx)
		}))
		a.suffer(blackHole)
		if err := await(t, cause); !errors.Is(err, queue.ErrAbort) {
			t.Errorf("the cause is %v, want ErrAbort", err)
		}
		sleep(time.Minute)
		if len(a.done) > 0 {
			t.Errorf("Run = %v, want it to stand again", <-a.done)
		}
	})
}

func TestALostLeaseEndsAGracePeriod(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j := newJob(queue.WithGracePeriod(time.Hour))
		a := e.start("a", j)
		a.stop()
		sleep(5 * time.Second)

		a.suffer(blackHole)
		renewed := e.lease().Spec.RenewTime.Time
		if after := await(t, j.cancelled).Sub(renewed); after != holdsFor {
			t.Errorf("the run was cancelled %v after the last renewal, want %v", after, holdsFor)
		}
		if err := await(t, a.done); err != nil {
			t.Errorf("Run = %v, want nil", err)
		}
	})
}

func TestALeaderThatSeesAnotherHolderStopsAtOnce(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j := newJob()
		e.start("a", j)
		e.usurp("b")
		usurped := time.Now()
		if after := await(t, j.cancelled).Sub(usurped); after > retryPeriod {
			t.Errorf("the run went on for %v, want at most %v", after, retryPeriod)
		}
		sleep(leaseDuration / 2)
		e.wantHolder("b")
	})
}

func TestASlowReplyDoesNotLengthenTheTerm(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j := newJob()
		a := e.start("a", j)
		a.suffer(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
			a.suffer(blackHole)
			defer time.Sleep(4 * time.Second)
			return server.RoundTrip(req)
		})
		if after := await(t, j.cancelled).Sub(e.lease().Spec.RenewTime.Time); after != holdsFor {
			t.Errorf("the run was cancelled %v after the last renewal, want %v", after, holdsFor)
		}
	})
}

func TestOneHungRenewalDoesNotEndTheTerm(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j := newJob()
		a := e.start("a", j)
		a.suffer(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
			a.heal()
			return blackHole(req, server)
		})
		sleep(time.Minute)
		if !a.IsLeader() || len(j.cancelled) != 0 {
			t.Error("one hung request cost the leader its Lease")
		}
	})
}

func TestRenewalsWithinOneSecondAllCount(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		e.config.LeaseDuration, e.config.RenewDeadline, e.config.RetryPeriod = time.Second, 700*time.Millisecond, 100*time.Millisecond
		ja, jb := newJob(), newJob()
		a := e.start("a", ja)
		e.start("b", jb)
		sleep(950 * time.Millisecond)

		a.suffer(blackHole)
		if overlap := await(t, ja.cancelled).Sub(await(t, jb.started)); overlap >= 0 {
			t.Errorf("two replicas led for %v", overlap)
		}
	})
}

func TestALeaderThatIsLettingGoNeverTouchesItsSuccessorsLease(t *testing.T) {
	// The successor arrives just before the release reads, or just before it writes.
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		t.Run(method, func(t *testing.T) {
			elect(t, func(t *testing.T, e *election) {
				a := e.start("a")
				a.suffer(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
					if req.Method == method {
						a.heal()
						e.usurp("b")
					}
					return server.RoundTrip(req)
				})
				a.stop()
				if err := await(t, a.done); err != nil {
					t.Fatal(err)
				}
				e.wantHolder("b")
			})
		})
	}
}

func TestAReplicaStandsAgainOnlyAfterItsRunnersHaveReturned(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		terms, letGo := make(chan struct{}, 10), make(chan struct{})
		a := e.start("a", informer.RunnerFunc(func(ctx context.Context) error {
			terms <- struct{}{}
			<-ctx.Done()
			<-letGo
			return nil
		}))
		b := e.start("b")
		a.suffer(blackHole)
		sleep(time.Minute)
		a.heal()
		sleep(time.Minute)
		e.wantHolder("b")

		b.stop()
		sleep(time.Minute)
		e.wantHolder("")

		close(letGo)
		sleep(slowestLook)
		e.wantHolder("a")
		if len(terms) != 2 {
			t.Errorf("the runner ran %d times, want 2", len(terms))
		}
	})
}

func TestTheOuterOfTwoLeasesAbortsTheInnerOnesGracePeriod(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j := newJob(queue.WithGracePeriod(time.Hour))
		inner, err := lease.NewLeader(e.server, lease.Config{Namespace: "default", Name: "inner"}, j)
		if err != nil {
			t.Fatal(err)
		}
		a := e.start("a", inner)
		a.stop()
		e.usurp("b")
		usurped := time.Now()
		if after := await(t, j.cancelled).Sub(usurped); after > retryPeriod {
			t.Errorf("the run went on for %v, want at most %v", after, retryPeriod)
		}
	})
}

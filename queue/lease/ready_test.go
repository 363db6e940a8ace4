package lease_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func (r *replica) wantReady(want bool, when string) {
	r.t.Helper()
	err := r.Ready()
	if (err == nil) != want {
		r.t.Fatalf("%s: Ready = %v, want ready to be %v", when, err, want)
	}
}

func (r *replica) wantForbidden() {
	r.t.Helper()
	if !apierrors.IsForbidden(r.Ready()) || !apierrors.IsForbidden(r.Err()) {
		r.t.Fatalf("Ready = %v and Err = %v, want both Forbidden", r.Ready(), r.Err())
	}
}

func TestAReplicaIsReadyOnceItHasReadTheLeaseAndStaysSoThroughAnOutage(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a := e.newReplica("a")
		a.wantReady(false, "before Run")
		a.suffer(blackHole)
		a.start(t.Context())
		a.wantReady(false, "before the first answer")
		sleep(time.Minute)
		a.wantReady(false, "while it is cut off")

		a.heal()
		sleep(time.Minute)
		b := e.start("b")
		for _, outage := range []fault{blackHole, refuse(http.StatusServiceUnavailable), onWrites(blackHole)} {
			a.suffer(outage)
			b.suffer(outage)
			for range 300 {
				a.wantReady(true, "the leader")
				b.wantReady(true, "the standby")
				sleep(time.Second)
			}
		}
	})
}

func TestFindingNoLeaseCountsAsReadingIt(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a := e.newReplica("a")
		a.suffer(onWrites(refuse(http.StatusInternalServerError)))
		a.start(t.Context())
		a.wantReady(true, "after NotFound")
	})
}

func TestAReplicaThatIsForbiddenTheLeaseIsNotReadyUntilItIsAllowed(t *testing.T) {
	forbid := refuse(http.StatusForbidden)
	for name, c := range map[string]struct {
		fault fault
		held  bool
	}{
		"get":    {fault: forbid, held: true},
		"create": {fault: onWrites(forbid), held: false},
		"update": {fault: onWrites(forbid), held: true},
	} {
		t.Run(name, func(t *testing.T) {
			elect(t, func(t *testing.T, e *election) {
				if c.held {
					e.start("a")
				}
				b := e.newReplica("b")
				b.suffer(c.fault)
				b.start(t.Context())
				for range 100 {
					b.wantForbidden()
					sleep(time.Second)
				}
				b.heal()
				sleep(slowestLook)
				b.wantReady(true, "once it is allowed")
			})
		})
	}
}

func TestAStandbyIsNotReadyWhileItsFirstDryRunIsOnItsWay(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		e.start("a")
		b := e.newReplica("b")
		b.suffer(onWrites(answerAfter(time.Second)))
		b.start(t.Context())
		b.wantReady(false, "before the answer")
		sleep(time.Second)
		b.wantReady(true, "after the answer")
	})
}

func TestAReplicaWhoseRightToWriteIsTakenAwayFindsOut(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a, b := e.start("a"), e.start("b")
		b.suffer(onWrites(refuse(http.StatusForbidden)))
		sleep(time.Minute + slowestLook)
		b.wantForbidden()

		a.suffer(onWrites(refuse(http.StatusForbidden)))
		sleep(retryPeriod)
		a.wantForbidden()

		b.suffer(blackHole)
		sleep(time.Minute)
		b.wantReady(false, "in an outage after the refusal")
	})
}

func TestAStandbysDryRunsAreFewAndChangeNothing(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		e.start("a")
		var writes atomic.Int32
		b := e.newReplica("b")
		b.suffer(onWrites(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
			writes.Add(1)
			if req.URL.Query().Get("dryRun") != "All" {
				t.Errorf("the standby sent %s %s", req.Method, req.URL)
			}
			return server.RoundTrip(req)
		}))
		before := e.lease()
		b.start(t.Context())
		if diff := cmp.Diff(before, e.lease()); diff != "" {
			t.Errorf("the Lease changed:\n%s", diff)
		}
		sleep(150 * time.Second)
		if n := writes.Load(); n != 3 {
			t.Errorf("the standby made %d dry runs in 150s, want 3", n)
		}
	})
}

package lease_test

import (
	"net/http"
	"testing"
	"time"
)

func TestARenewalThatFollowsAnUnansweredOneHasAFreshRenewTime(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		ja, jb := newJob(), newJob()
		a := e.start("a", ja)
		e.start("b", jb)
		a.suffer(onWrites(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
			a.suffer(onWrites(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
				a.suffer(blackHole)
				return server.RoundTrip(req)
			}))
			return answerAfter(time.Hour)(req, server)
		}))
		sleep(retryPeriod)
		unanswered := e.lease().Spec.RenewTime.Time

		stopped := await(t, ja.cancelled)
		last := e.lease().Spec.RenewTime.Time
		if !last.After(unanswered) || stopped.Sub(last) != holdsFor {
			t.Errorf("renewed at %v and %v, and stopped at %v; want two times, and a stop %v after the second",
				unanswered, last, stopped, holdsFor)
		}
		margin := await(t, jb.started).Sub(stopped)
		if margin < leaseDuration-holdsFor {
			t.Errorf("the successor started %v after the leader stopped, want at least 3s", margin)
		}
	})
}

func TestAStandbyThatSawAHolderWaitsItOutWhenTheLeaseIsDeleted(t *testing.T) {
	for _, duration := range []time.Duration{leaseDuration, time.Minute} {
		elect(t, func(t *testing.T, e *election) {
			ja, jb := newJob(), newJob()
			defaults := e.config
			e.config.LeaseDuration = duration
			e.config.RenewDeadline = duration - 5*time.Second
			a := e.start("a", ja)
			e.config = defaults
			b := e.start("b", jb)

			// The standby misses the last renewals.
			b.suffer(refuse(http.StatusServiceUnavailable))
			sleep(2 * time.Minute)
			a.suffer(blackHole)
			e.deleteLease()
			deleted := time.Now()
			b.heal()

			started := await(t, jb.started)
			if after := started.Sub(deleted); after < duration || after > duration+slowestLook {
				t.Errorf("the standby started %v after the deletion, want %v and at most one look more", after, duration)
			}
			stopped := await(t, ja.cancelled)
			if !stopped.Before(started) {
				t.Errorf("two replicas led for %v", stopped.Sub(started))
			}
		})
	}
}

func TestALeaderCreatesItsDeletedLeaseAgainAndGoesOn(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		ja, jb := newJob(), newJob()
		e.start("a", ja)
		e.start("b", jb)
		e.deleteLease()
		sleep(time.Minute)
		e.wantHolder("a")
		if len(ja.cancelled) != 0 || len(jb.started) != 0 {
			t.Errorf("a lost %d runs and b began %d, want none", len(ja.cancelled), len(jb.started))
		}
	})
}

func TestARestartedReplicaWithAFixedIdentityTakesItsLeaseBackAtOnce(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		killed := e.start("a")
		killed.suffer(refuse(http.StatusServiceUnavailable))
		killed.stop()
		await(t, killed.done)
		e.wantHolder("a")
		restarted := e.start("a")
		if !restarted.IsLeader() {
			t.Error("it waits for its own Lease")
		}
	})
}

package lease_test

import (
	"net/http"
	"testing"
	"time"
)

func TestReplicasWhoseWritesAreAnsweredLateDoNotKeepAHealthyOneFromLeading(t *testing.T) {
	for _, slow := range [][]string{{"a"}, {"a", "b"}, {"a", "b", "c", "d"}} {
		for range 10 { // The times of the looks are random.
			elect(t, func(t *testing.T, e *election) {
				for _, identity := range slow {
					r := e.newReplica(identity)
					r.suffer(onWrites(answerAfter(6 * time.Second)))
					r.start(t.Context())
				}
				e.wantHolder("a")
				began := time.Now()
				j := newJob()
				e.start("healthy", j)
				took := await(t, j.started).Sub(began)
				if limit := time.Duration(len(slow)) * (leaseDuration + slowestLook); took > limit {
					t.Errorf("beside %d slow replicas the healthy one led after %v, want at most %v", len(slow), took, limit)
				}
			})
		}
	}
}

// nextWrite heals the replica, and returns when it next sends a write or a dry run.
func (r *replica) nextWrite() time.Time {
	r.t.Helper()
	sent := make(chan time.Time, 1)
	r.suffer(onWrites(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
		r.heal()
		sent <- time.Now()
		return server.RoundTrip(req)
	}))
	return await(r.t, sent)
}

func TestAReplicaWritesNothingForTwoLeaseDurationsAfterALostTerm(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j := newJob()
		a := e.start("a", j)
		a.suffer(blackHole)
		lost := await(t, j.cancelled)
		after := a.nextWrite().Sub(lost)
		if after != silence {
			t.Errorf("it wrote %v after the loss, want %v", after, silence)
		}
	})
}

func TestAClaimThatLandsAndFailsIsNotSentAgainForTwoLeaseDurations(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a := e.newReplica("a")
		a.suffer(onWrites(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
			resp, err := server.RoundTrip(req)
			if err != nil {
				return nil, err
			}
			_ = resp.Body.Close()
			header := http.Header{"Retry-After": {"1"}}
			return &http.Response{StatusCode: http.StatusGatewayTimeout, Header: header, Body: http.NoBody}, nil
		}))
		a.start(t.Context())
		failed := time.Now()
		after := a.nextWrite().Sub(failed)
		if after < silence {
			t.Errorf("it wrote %v after the claim, want at least %v", after, silence)
		}
	})
}

func TestAClaimThatIsRefusedIsSentAgainAtTheNextLook(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a := e.newReplica("a")
		a.suffer(onWrites(refuse(http.StatusTooManyRequests)))
		a.start(t.Context())
		a.heal()
		sleep(slowestLook)
		e.wantHolder("a")
	})
}

func TestAStopReleasesALeaseWhoseClaimWasNotAnswered(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a := e.newReplica("a")
		a.suffer(onWrites(answerAfter(6 * time.Second)))
		a.start(t.Context())
		sleep(10 * time.Second)
		e.wantHolder("a")
		a.heal()
		a.stop()
		await(t, a.done)
		e.wantHolder("")
	})
}

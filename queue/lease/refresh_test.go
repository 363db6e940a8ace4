package lease_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/klog/v2/ktesting"

	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

// A refresh stands for a client's caches. Each call lasts until it is given a result.
type refresh struct {
	began     chan time.Time
	result    chan error
	cancelled chan error // It receives the cause.
}

func newRefresh() *refresh {
	return &refresh{began: make(chan time.Time, 10), result: make(chan error), cancelled: make(chan error, 10)}
}

func (r *refresh) context(t *testing.T) context.Context {
	return run.WithRefresh(t.Context(), func(ctx context.Context) error {
		r.began <- time.Now()
		select {
		case err := <-r.result:
			return err
		case <-ctx.Done():
			r.cancelled <- context.Cause(ctx)
			return ctx.Err()
		}
	})
}

// succeed returns a replica "b" that has taken over from another, and is refreshing.
func (e *election) succeed(j *job) (*replica, *refresh) {
	e.t.Helper()
	a := e.start("a")
	caches := newRefresh()
	b := e.newReplica("b", j)
	b.start(caches.context(e.t))
	a.stop()
	await(e.t, caches.began)
	return b, caches
}

func TestASlowRefreshIsWaitedForWhileTheLeaseIsRenewed(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j := newJob()
		_, caches := e.succeed(j)
		e.start("c")
		sleep(10 * time.Minute)
		e.wantHolder("b")
		if len(j.started) != 0 || len(caches.cancelled) != 0 {
			t.Fatalf("%d runs began and %d refreshes were cancelled, want none", len(j.started), len(caches.cancelled))
		}

		caches.result <- nil
		sleep(0)
		if len(j.started) != 1 {
			t.Error("the runners did not start after the refresh")
		}
	})
}

func TestTheReplicaThatCreatesTheFirstLeaseDoesNotRefresh(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j, caches := newJob(), newRefresh()
		e.newReplica("a", j).start(caches.context(t))
		if len(caches.began) != 0 || len(j.started) != 1 {
			t.Errorf("%d refreshes and %d runs began, want 0 and 1", len(caches.began), len(j.started))
		}
	})
}

func TestAStandbyThatReplacesADeletedLeaseRefreshes(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a := e.start("a")
		j, caches := newJob(), newRefresh()
		e.newReplica("b", j).start(caches.context(t))
		a.suffer(blackHole)
		e.deleteLease()
		sleep(time.Minute)
		if len(caches.began) != 1 || len(j.started) != 0 {
			t.Errorf("%d refreshes and %d runs began, want 1 and 0", len(caches.began), len(j.started))
		}
	})
}

func TestALostLeaseCancelsTheRefreshAndTheNextTermRefreshesAgain(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j := newJob()
		b, caches := e.succeed(j)
		b.suffer(blackHole)
		cause := await(t, caches.cancelled)
		if !errors.Is(cause, queue.ErrAbort) {
			t.Errorf("the cause is %v, want ErrAbort", cause)
		}
		b.heal()
		await(t, caches.began)
		if len(j.started) != 0 {
			t.Error("the runners started without a refresh")
		}
	})
}

func TestAStopCancelsTheRefreshAndReleasesTheLease(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		j := newJob()
		b, _ := e.succeed(j)
		b.stop()
		err := await(t, b.done)
		if err != nil || len(j.started) != 0 {
			t.Errorf("Run = %v after %d runs, want nil after none", err, len(j.started))
		}
		e.wantHolder("")
	})
}

func TestAFailedRefreshLetsAHealthyReplicaLead(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		jb, jc := newJob(), newJob()
		_, caches := e.succeed(jb)
		e.start("c", jc)
		caches.result <- errors.New("pods are forbidden")
		sleep(slowestLook)
		e.wantHolder("c")
		if len(jb.started) != 0 || len(jc.started) != 1 {
			t.Errorf("b began %d runs and c %d, want 0 and 1", len(jb.started), len(jc.started))
		}
	})
}

func TestAfterAFailedRefreshAReplicaSaysWhyHoldsBackAndStandsAgain(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		e.start("a").stop()
		sleep(0)
		log := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
		j, caches := newJob(), newRefresh()
		e.newReplica("b", j).startLogging(caches.context(t), log)
		await(t, caches.began)

		caches.result <- errors.New("pods are forbidden")
		failed := time.Now()
		sleep(0)
		e.wantHolder("")
		logged := log.GetSink().(ktesting.Underlier).GetBuffer().String()
		if !strings.Contains(logged, "pods are forbidden") {
			t.Errorf("the log does not say why:\n%s", logged)
		}

		after := await(t, caches.began).Sub(failed)
		if after != silence {
			t.Errorf("it won again after %v, want %v", after, silence)
		}
		caches.result <- nil
		await(t, j.started)
	})
}

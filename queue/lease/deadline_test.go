package lease_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

// keepContexts returns a runner that hands over the context of each term.
func keepContexts() (informer.RunnerFunc, chan context.Context) {
	terms := make(chan context.Context, 10)
	return func(ctx context.Context) error {
		terms <- ctx
		return nil
	}, terms
}

func TestTheRunnersCheckFailsForGoodAtTheDeadlineOfTheLastRenewalSent(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		runner, terms := keepContexts()
		a := e.start("a", runner)
		ctx := await(t, terms)
		check := run.DeadlineCheck(ctx)
		sleep(time.Minute)
		a.suffer(func(req *http.Request, server http.RoundTripper) (*http.Response, error) {
			a.suffer(blackHole)
			return answerAfter(4*time.Second)(req, server)
		})
		sleep(retryPeriod)

		sleep(time.Until(e.lease().Spec.RenewTime.Add(holdsFor - 1)))
		err := check()
		if err != nil {
			t.Fatalf("just before the deadline the check = %v", err)
		}
		time.Sleep(time.Nanosecond)
		err = check()
		if err == nil || !errors.Is(context.Cause(ctx), queue.ErrAbort) || a.IsLeader() {
			t.Fatalf("check = %v, cause = %v, IsLeader = %v; want a loss", err, context.Cause(ctx), a.IsLeader())
		}

		a.heal()
		next := run.DeadlineCheck(await(t, terms))
		old, current := check(), next()
		if old == nil || current != nil || !a.IsLeader() {
			t.Errorf("in the next term the old check = %v and the new = %v, want an error and nil", old, current)
		}
	})
}

func TestTheCheckPassesWhileRunnersFinishAndFailsOnceTheLeaseIsReleased(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		runner, terms := keepContexts()
		j := newJob(queue.WithGracePeriod(time.Hour))
		a := e.start("a", runner, j)
		check := run.DeadlineCheck(await(t, terms))
		a.stop()
		sleep(time.Minute)
		during := check()
		close(j.finish)
		await(t, a.done)
		after := check()
		if during != nil || after == nil {
			t.Errorf("the check = %v in the grace period and %v after it, want nil and an error", during, after)
		}
	})
}

func TestARunnerThatReturnsTheChecksErrorDoesNotEndRun(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a := e.start("a", informer.RunnerFunc(func(ctx context.Context) error {
			time.Sleep(holdsFor)
			return run.DeadlineCheck(ctx)()
		}))
		a.suffer(blackHole)
		sleep(time.Minute)
		if len(a.done) > 0 {
			t.Errorf("Run = %v, want it to stand again", <-a.done)
		}
	})
}

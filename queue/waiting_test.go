package queue_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

var errWaiting = queue.Waiting("SecretMissing", "the Secret %s does not exist", "tls")

func TestIsWaitingSeesThroughWrappingButNotPastAFailure(t *testing.T) {
	for _, c := range []struct {
		err    error
		reason string
		failed bool
	}{
		{nil, "", false},
		{queue.RequeueAfter(time.Hour), "", false},
		{errWaiting, "SecretMissing", false},
		{fmt.Errorf("certificate: %w", errWaiting), "SecretMissing", false},
		{errors.Join(queue.RequeueAfter(time.Hour), errWaiting, queue.Waiting("Other", "")), "SecretMissing", false},
		{queue.Waiting("Unreachable", "probe: %w", errFailed), "Unreachable", false},
		{errors.Join(errWaiting, errFailed), "", true},
		{queue.Permanent(errWaiting), "", true},
	} {
		reason, ok := queue.IsWaiting(c.err)
		equal(t, fmt.Sprint(c.err), []any{reason, ok, queue.Failed(c.err)}, []any{c.reason, c.reason != "", c.failed})
	}
}

func TestWaitingRefusesAReasonThatNoConditionCanHave(t *testing.T) {
	for _, reason := range []string{"", "waiting for %s", "not-ready", "1st"} {
		err := queue.Waiting(reason, "tls")
		equal(t, "failed", queue.Failed(err), true)
		contains(t, err.Error(), fmt.Sprintf("%q", reason), "CamelCase")
	}
}

func TestWaitingKeyRunsOnlyWhenItsDependencyChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p topic
		r := newRig(t, func(ctx context.Context, _ string) error {
			p.fetch(ctx)
			return errWaiting
		}, queue.WithMaxAttempts(1))
		meter.Read(r)
		r.Add("a")
		r.start()
		equal(t, "WaitIdle", r.WaitIdle(t.Context()), nil)
		pass(time.Hour)
		status := r.status("a")
		equal(t, "status", []any{status.State, status.Attempts, status.NextRun.IsZero(), *status.Wait},
			[]any{queue.WaitingState, 0, true, queue.Wait{Reason: "SecretMissing", Message: "the Secret tls does not exist"}})
		p.change(run.Change{})
		r.expect("a#1@0s", "a#1@1h0m0s")
		equal(t, "log", r.logged(""), nil)
		equal(t, "outcomes", meter.Read(r).Runs[meter.Waiting].Count, 2)
	})
}

func TestWaitingKeyWithNothingToWakeItRunsAfterTheBackoffsLimit(t *testing.T) {
	for result, want := range map[error][]string{
		errWaiting: {"a#1@0s", "a#1@5m0s", "a#1@10m0s"},
		errors.Join(errWaiting, queue.RequeueAfter(7*time.Minute)):          {"a#1@0s", "a#1@7m0s"},
		errors.Join(errWaiting, queue.RetryAfter(errFailed, time.Minute*6)): {"a#1@0s", "a#2@6m0s"},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWriter(t, result, lagging(time.Second)) // Its own writes do not wake it.
			w.Add("a")
			w.start()
			pass(11 * time.Minute)
			w.expect(want...)
		})
	}
}

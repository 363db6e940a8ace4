package queue_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/queue"
)

var errConflict error = apierrors.NewConflict(schema.GroupResource{Resource: "pods"}, "a", errFailed)

type emptyWrapperError struct{}

func (emptyWrapperError) Error() string { return "wraps nothing" }
func (emptyWrapperError) Unwrap() error { return nil }

func TestErrorDecidesWhatFollows(t *testing.T) {
	wrap := func(err error) error { return fmt.Errorf("wrapped: %w", err) }
	permanent := queue.Permanent(errFailed)
	retryIn := func(s int) error { return queue.RetryAfter(errFailed, seconds(s)) }
	requeueIn := func(s int) error { return queue.RequeueAfter(seconds(s)) }

	for name, test := range map[string]struct {
		err     error
		outcome meter.Outcome
		next    []string // with a backoff of 10s
	}{
		"nil":                     {nil, meter.Success, nil},
		"Permanent of nil":        {queue.Permanent(nil), meter.Success, nil},
		"RetryAfter of nil":       {queue.RetryAfter(nil, time.Second), meter.Success, nil},
		"failure":                 {errFailed, meter.Error, []string{"a#2@10s"}},
		"wrapper of nothing":      {emptyWrapperError{}, meter.Error, []string{"a#2@10s"}},
		"nil pointer":             {(*apierrors.StatusError)(nil), meter.Panic, []string{"a#2@10s"}},
		"conflict":                {wrap(errConflict), meter.Conflict, []string{"a#2@10s"}},
		"conflict and failure":    {errors.Join(errConflict, errFailed), meter.Error, []string{"a#2@10s"}},
		"permanent":               {wrap(permanent), meter.Permanent, nil},
		"RetryAfter":              {wrap(retryIn(30)), meter.Error, []string{"a#2@30s"}},
		"negative RetryAfter":     {retryIn(-1), meter.Error, []string{"a#2@10s"}},
		"RequeueAfter":            {wrap(requeueIn(30)), meter.Success, []string{"a#1@30s"}},
		"RequeueAfter of zero":    {requeueIn(0), meter.Success, []string{"a#1@0s"}},
		"outermost mark":          {queue.RetryAfter(permanent, time.Second), meter.Error, []string{"a#2@1s"}},
		"two requeues":            {errors.Join(requeueIn(30), requeueIn(20)), meter.Success, []string{"a#1@20s"}},
		"failure, late requeue":   {errors.Join(requeueIn(30), errFailed), meter.Error, []string{"a#2@10s"}},
		"failure, early requeue":  {errors.Join(errFailed, requeueIn(1)), meter.Error, []string{"a#2@1s"}},
		"failure and permanent":   {wrap(errors.Join(permanent, errFailed)), meter.Error, []string{"a#2@10s"}},
		"failure and RetryAfter":  {errors.Join(retryIn(30), errFailed), meter.Error, []string{"a#2@10s"}},
		"permanent, RetryAfter":   {errors.Join(permanent, retryIn(30)), meter.Error, []string{"a#2@30s"}},
		"permanent and requeue":   {errors.Join(permanent, requeueIn(30)), meter.Permanent, []string{"a#1@30s"}},
		"all permanent":           {errors.Join(permanent, wrap(permanent)), meter.Permanent, nil},
		"aggregate of permanents": {utilerrors.NewAggregate([]error{permanent, permanent}), meter.Permanent, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, results(test.err), retryEvery(10*time.Second))
				meter.Read(r)
				r.Add("a")
				r.start()
				pass(time.Hour)
				r.expect(append([]string{"a#1@0s"}, test.next...)...)

				want, got := map[string]int{"success": len(test.next)}, map[string]int{"success": 0}
				want[test.outcome.String()]++
				for outcome, runs := range meter.Read(r).Runs {
					if runs.Count > 0 {
						got[meter.Outcome(outcome).String()] = int(runs.Count)
					}
				}
				equal(t, "outcomes", got, want)
			})
		})
	}
}

func TestJoinedRequeueDoesNotEscapeMaxAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := errors.Join(errFailed, queue.RequeueAfter(time.Second))
		r := newRig(t, results(err, err, err), queue.WithMaxAttempts(2), retryEvery(time.Minute))
		r.Add("a")
		r.start()
		pass(time.Hour)
		r.expect("a#1@0s", "a#2@1s")
	})
}

func TestMarkedErrorsKeepTheirCause(t *testing.T) {
	for _, err := range []error{queue.Permanent(errFailed), queue.RetryAfter(errFailed, time.Second)} {
		equal(t, "errors.Is", errors.Is(err, errFailed), true)
		equal(t, "text", err.Error(), "failed")
	}
	equal(t, "text", queue.RequeueAfter(time.Second).Error(), "requeue after 1s")
}

func TestFailedTellsAFailureFromARequeue(t *testing.T) {
	requeue := queue.RequeueAfter(time.Hour)
	for _, success := range []error{nil, requeue, queue.RequeueAfter(0), fmt.Errorf("later: %w", requeue), errors.Join(requeue, requeue)} {
		equal(t, fmt.Sprint("Failed of ", success), queue.Failed(success), false)
	}
	for _, failure := range []error{errFailed, errors.Join(requeue, errFailed), queue.Permanent(requeue), queue.RetryAfter(errFailed, 0)} {
		equal(t, fmt.Sprint("Failed of ", failure), queue.Failed(failure), true)
	}
}

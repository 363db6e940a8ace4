package run_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/reconq/reconq/internal/run"
)

var errA, errB = errors.New("a"), errors.New("b")

func TestBranchesOpensEverySortOfWrapperAndLeavesOutNil(t *testing.T) {
	for _, c := range []struct {
		err  error
		want []error
	}{
		{nil, nil},
		{errA, nil},
		{fmt.Errorf("wrapped: %w", errA), []error{errA}},
		{fmt.Errorf("wrapped: %w", error(nil)), nil},
		{errors.Join(errA, errB), []error{errA, errB}},
		{utilerrors.NewAggregate([]error{errA, errB}), []error{errA, errB}},
		{run.Waiting("Reason", "not wrapped: %w", errA), nil},
	} {
		if got := run.Branches(c.err); !slices.Equal(got, c.want) {
			t.Errorf("Branches(%v) = %v, want %v", c.err, got, c.want)
		}
	}
}

type runner func(context.Context) error

func (r runner) Run(ctx context.Context) error { return r(ctx) }

func TestAllKeepsAFailureThatIsJoinedToTheEndOfItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopping := func(with error) run.Runner {
			return runner(func(ctx context.Context) error {
				<-ctx.Done()
				return errors.Join(fmt.Errorf("stopping: %w", ctx.Err()), with)
			})
		}
		failing := runner(func(context.Context) error { return errA })
		got := run.All(t.Context(), []run.Runner{stopping(nil), stopping(errB), failing})
		if got.Err.Error() != "a\nb" || !got.Unfinished {
			t.Errorf("got %+v, want a and then b, unfinished", got)
		}
	})
}

func TestGroupStartsItsTasksOnlyBetweenBeginAndStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g run.Group
		started := make(chan struct{}, 2)
		slowToStop := func(ctx context.Context) {
			started <- struct{}{}
			<-ctx.Done()
			time.Sleep(time.Minute)
		}
		g.Go(slowToStop)
		synctest.Wait()
		early := len(started)
		g.Begin(t.Context())
		got := fmt.Sprint(early, g.Stop(time.Second), g.Go(slowToStop), g.Stop(time.Hour), len(started))
		if want := "0 false false true 1"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestSiblingTaskScopesStayApart(t *testing.T) {
	parent := run.WithTaskScope(run.WithTaskScope(run.WithTaskScope(t.Context(), "a"), "b"), "c")
	left, right := run.WithTaskScope(parent, "left"), run.WithTaskScope(parent, "right")
	if got := fmt.Sprint(run.TaskScopes(left), run.TaskScopes(right)); got != "[a b c left] [a b c right]" {
		t.Errorf("got %s", got)
	}
	if err := run.EndTasks(left, "a"); err != nil {
		t.Errorf("outside a run, EndTasks returned %v", err)
	}
}

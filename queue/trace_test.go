package queue_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconq/reconq/queue"
)

type spanKey struct{}

func TestTraceSeesEachRunAndHowItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var spans []string
		r := newRig(t, slowly(time.Second, func(ctx context.Context, key string) error {
			if ctx.Value(spanKey{}) != key {
				t.Error("the reconciler lacks the trace's context")
			}
			switch key {
			case "panics":
				panic("boom")
			case "exits":
				runtime.Goexit()
			}
			return queue.RequeueAfter(time.Hour)
		}), queue.WithMaxAttempts(1), queue.WithTrace(func(ctx context.Context, run queue.RunInfo) (context.Context, func(error)) {
			return context.WithValue(ctx, spanKey{}, run.Key), func(err error) {
				spans = append(spans, fmt.Sprint(run, " ", err))
				panic("a fault in the trace stops nothing")
			}
		}))
		r.AddObject(object(1))
		r.Add("panics")
		r.Add("exits")
		r.start()
		pass(time.Minute)
		equal(t, "spans", spans, []string{
			"{test a 1 0s [event on ObjectMeta a]} <nil>",
			"{test panics 1 1s [add]} panic: boom",
			"{test exits 1 2s [add]} runtime.Goexit was called",
		})
	})
}

package queue_test

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"github.com/reconq/reconq/queue"
)

func TestBadOptionPanicsInNewAndIsNamed(t *testing.T) {
	for name, options := range map[string][]queue.Option{
		"WithWorkers":     {queue.WithWorkers(0), queue.WithWorkers(-1), queue.WithWorkers(math.MaxInt)},
		"WithMaxAttempts": {queue.WithMaxAttempts(0), queue.WithMaxAttempts(-1)},
		"WithBackoff":     {queue.WithBackoff(0, time.Second), queue.WithBackoff(time.Second, ms)},
		"WithRateLimiter": {queue.WithRateLimiter[string](nil), queue.WithRateLimiter(workqueue.DefaultTypedControllerRateLimiter[int]())},
		"WithRetryRate":   {queue.WithRetryRate(0, 1), queue.WithRetryRate(1, 0), queue.WithRetryRate(rate.Limit(math.NaN()), 1)},
		"WithGiveUp":      {queue.WithGiveUp[string](nil), queue.WithGiveUp(func(context.Context, int, error) {})},
		"WithTimeout":     {queue.WithTimeout(-1)},
		"WithGracePeriod": {queue.WithGracePeriod(-1)},
		"WithFairness":    {queue.WithFairness[string](nil), queue.WithFairness(func(int) string { return "" })},
		"WithDebounce":    {queue.WithDebounce(-1, 0), queue.WithDebounce(time.Second, ms)},
		"WithMinInterval": {queue.WithMinInterval(-1)},
		"option 1 is nil": {nil},
	} {
		for _, option := range options {
			contains(t, panicText(func() { queue.New("bad", queue.WithReconciler(succeed[string]), option) }), `"bad"`, name)
		}
	}
	contains(t, panicText(func() { queue.New("bad", queue.WithReconciler[string](nil)) }), "WithReconciler")
}

func TestLongestDurationsDoNotOverflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const longest = time.Duration(math.MaxInt64)
		r := newRig(t, fail[string], queue.WithBackoff(longest, longest), queue.WithTimeout(longest),
			queue.WithMinInterval(longest), queue.WithGracePeriod(longest))
		r.start()
		pass(time.Second)
		r.Add("a")
		r.AddAfter("b", longest)
		pass(time.Hour)
		r.Add("a")
		pass(time.Hour)
		r.expect("a#1@1s")
		equal(t, "b", r.status("b").State, queue.Scheduled)
	})
}

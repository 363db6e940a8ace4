package queue_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/queue"
)

var faults = map[string]func(){
	"panic: boom":    func() { panic("boom") },
	"panic: failed":  func() { panic(queue.Permanent(errFailed)) },
	"runtime.Goexit": runtime.Goexit,
}

func TestFaultIsAFailedAttemptAndTheWorkerCountHolds(t *testing.T) {
	for text, fault := range faults {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, func(ctx context.Context, key string) error {
				if key != "a" {
					time.Sleep(time.Second)
				} else if queue.Attempt(ctx) < 3 {
					fault()
				}
				return nil
			}, retryEvery(time.Second), queue.WithWorkers(2))
			r.Add("a")
			r.start()
			contains(t, r.status("a").LastError, text)
			pass(time.Minute)
			r.expect("a#1@0s", "a#2@1s", "a#3@2s")
			equal(t, "lines", len(r.logged("")), 2)
			contains(t, r.logged("")[0], text, `key="a"`, "faults_test.go")

			for _, key := range []string{"b", "c", "d"} {
				r.Add(key)
			}
			equal(t, "workers", len(r.take()), 2)
		})
	}
}

func TestFaultInTheGiveUpHookHarmsNothing(t *testing.T) {
	for text, fault := range faults {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, fail[string], queue.WithMaxAttempts(1), queue.WithGiveUp(func(context.Context, string, error) { fault() }))
			r.Add("a")
			r.Add("b")
			r.start()
			pass(time.Minute)
			r.expect("a#1@0s", "b#1@0s")
			equal(t, "lines", len(r.logged(text)), 2)
		})
	}
}

func TestWithoutPanicRecoveryAPanicCrashesWithItsStack(t *testing.T) {
	const child = "QUEUE_TEST_CRASH"
	if os.Getenv(child) != "" {
		q := queue.New("crash", queue.WithReconciler(explode), queue.WithoutPanicRecovery(), queue.WithMaxAttempts(1))
		q.Add("a")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		t.Log(q.Run(ctx))
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	output, err := cmd.CombinedOutput()
	equal(t, "crashed", err != nil, true)
	contains(t, string(output), "panic: boom", "queue_test.explode")
}

func explode(context.Context, string) error { panic("boom") }

func TestTimeoutCancelsARunAndItIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hookErr error
		r := newRig(t, slowly(time.Hour, succeed[string]), queue.WithTimeout(time.Second), retryEvery(time.Second),
			queue.WithMaxAttempts(2), queue.WithGiveUp(func(ctx context.Context, _ string, _ error) { hookErr = ctx.Err() }))
		meter.Read(r)
		r.Add("a")
		r.start()
		pass(time.Minute)
		r.expect("a#1@0s", "a#2@2s")
		equal(t, "timeouts", meter.Read(r).Runs[meter.Timeout].Count, 1)
		equal(t, "give-ups", meter.Read(r).Runs[meter.GaveUp].Count, 1)
		equal(t, "the hook's context", hookErr, nil)
		equal(t, "lines", r.logged("ignores its timeout"), nil)
	})
}

func TestRunThatIgnoresItsTimeoutIsReportedAndHoldsItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(context.Context, string) error { time.Sleep(20 * time.Second); return nil },
			queue.WithTimeout(time.Second), queue.WithWorkers(2))
		r.Add("a")
		r.start()
		r.Add("a")
		pass(10 * time.Second)
		contains(t, fmt.Sprint(r.logged("ignores its timeout")), `key="a"`, `age="6s"`)
		equal(t, "age", time.Since(r.status("a").Started), 10*time.Second)
		pass(time.Minute)
		r.expect("a#1@0s", "a#1@20s")
	})
}

package queue_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/queue"
)

func TestLinesCarryTheQueueKeyAndAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(ctx context.Context, key string) error {
			klog.FromContext(ctx).Info("Working")
			return failFirst(ctx, key)
		}, queue.WithTimeout(time.Minute))
		r.Add("a")
		r.start()
		pass(time.Second)
		lines := r.logged("")
		equal(t, "lines", len(lines), 3)
		contains(t, lines[1], "will be retried", `err="failed" queue="test" key="a" attempt=1`)
		contains(t, lines[2], `"Working" queue="test" key="a" attempt=2`)
	})
}

func TestConflictIsQuietUnlessItPersists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passing := newRig(t, results(errConflict, errConflict))
		lasting := newRig(t, func(context.Context, string) error { return errConflict })
		for _, r := range []*rig[string]{passing, lasting} {
			r.Add("a")
			r.start()
		}
		pass(10 * time.Second)
		equal(t, "runs", len(passing.take()), 3)
		equal(t, "lines", passing.logged(""), nil)
		equal(t, "runs", len(lasting.take()), 11)
		equal(t, "lines", len(lasting.logged("cannot be fulfilled")), 4)
	})
}

func TestMassFailureDoesNotFloodTheLogOrHideOtherFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(_ context.Context, key int) error {
			switch key {
			case -1:
				panic("boom")
			case -2:
				return queue.Permanent(errFailed)
			}
			return errFailed
		})
		addRange(r, 0, 5000)
		r.start()
		pass(10 * time.Second)
		addRange(r, -2, 0)
		between(t, "lines", len(r.logged("will be retried")), 25, 30)
		between(t, "lines that count the others", len(r.logged("suppressed=")), 5, 10)
		equal(t, "panics", len(r.logged("boom")), 1)
		equal(t, "give-ups", len(r.logged("Giving up")), 1)
	})
}

func TestHugeErrorsKeysAndCausesAreClipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		huge := strings.Repeat("é", 1<<19)
		r := newRig(t, func(ctx context.Context, _ string) error {
			if queue.Attempt(ctx) == 1 {
				panic(huge)
			}
			return errors.New(huge)
		})
		r.AddFor(huge, &metav1.ObjectMeta{Name: huge})
		r.start()
		pass(time.Minute)
		between(t, "bytes logged", len(strings.Join(r.logged(""), "")), 10_000, 100_000)
		status := r.status(huge)
		between(t, "bytes of status", len(fmt.Sprint(status.LastError, status.Causes)), 2000, 2200)
	})
}

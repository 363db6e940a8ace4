package queue_test

import (
	"context"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/queue"
)

func TestAddsMergeAndWorkBeforeAndBetweenRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[string])
		r.Add("a")
		r.Add("b")
		r.Add("a")
		equal(t, "Len", r.Len(), 2)
		stop := r.start()
		r.expect("a#1@0s", "b#1@0s")
		equal(t, "Run", stop(), nil)

		r.Add("c")
		pass(time.Second)
		r.expect()
		r.start()
		r.expect("c#1@1s")
		r.expectEmpty()
	})
}

func TestKeyAddedWhileRunningRunsOnceMoreAndNeverTwiceAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(time.Second, succeed[string]), queue.WithWorkers(4))
		r.start()
		for range 3 {
			r.Add("a")
			pass(100 * ms)
		}
		equal(t, "Len", r.Len(), 0)
		pass(time.Minute)
		r.expect("a#1@0s", "a#1@1s")
	})
}

func TestAddObjectMakesTheKey(t *testing.T) {
	namespaced, clusterWide := &metav1.ObjectMeta{Namespace: "shop", Name: "web"}, &metav1.ObjectMeta{Name: "node"}
	synctest.Test(t, func(t *testing.T) {
		texts, names := newRig(t, succeed[string]), newRig(t, succeed[types.NamespacedName])
		for _, obj := range []metav1.Object{namespaced, clusterWide} {
			texts.AddObject(obj)
			names.AddObject(obj)
		}
		texts.start()
		names.start()
		equal(t, "strings", texts.takeKeys(), []string{"shop/web", "node"})
		equal(t, "names", names.takeKeys(), []types.NamespacedName{{Namespace: "shop", Name: "web"}, {Name: "node"}})
	})
}

func panicText(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func TestAddObjectOnAnotherKeyTypePointsToMap(t *testing.T) {
	q := queue.New("ints", queue.WithReconciler(succeed[int]))
	contains(t, panicText(func() { q.AddObject(object(1)) }), "ints", "type int", "handler.Map")
}

func TestBadKeyPanicsInTheCallerAndLeavesTheQueueWorking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, succeed[any], queue.WithFairness(func(key any) string {
			if key == "poison" {
				panic("no group")
			}
			return ""
		}))
		r.start()
		contains(t, panicText(func() { r.Add(math.NaN()) }), "not equal to itself")
		contains(t, panicText(func() { r.Add([]int{1}) }), "[]int")
		contains(t, panicText(func() { r.AddAfter("poison", time.Second) }), "no group")
		r.AddFor(1, nil)
		r.expect("1#1@0s")
		r.expectEmpty()
	})
}

func TestCancelForgetsRunRetryAndTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, fail[string], retryEvery(time.Second))
		r.Add("ready")
		r.Add("retrying")
		r.AddAfter("timer", time.Second)
		r.Cancel("ready")
		r.Cancel("unknown")
		r.start()
		r.Cancel("retrying")
		r.Cancel("timer")
		r.expectEmpty()
		pass(time.Minute)
		r.expect("retrying#1@0s")
		equal(t, "HasSynced", r.HasSynced(), true)
	})
}

func TestCancelDuringARunIgnoresItsResult(t *testing.T) {
	for _, result := range []error{errFailed, queue.Permanent(errFailed), queue.RequeueAfter(time.Second)} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, slowly(time.Second, results(result)),
				queue.WithGiveUp(func(context.Context, string, error) { t.Error("gave up on a cancelled key") }))
			r.Add("a")
			r.start()
			r.Add("a")
			r.AddAfter("a", 5*time.Second)
			r.Cancel("a")
			pass(time.Minute)
			r.expect("a#1@0s")
			r.expectEmpty()
		})
	}
}

func TestAddAfterCancelWaitsForTheRunInProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, slowly(time.Second, succeed[string]), queue.WithWorkers(2))
		r.Add("a")
		r.start()
		r.Cancel("a")
		r.Add("a")
		pass(time.Minute)
		r.expect("a#1@0s", "a#1@1s")
	})
}

package queue_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/queue"
)

// A writer's runs each write a new version of the object "a", and then return result.
type writer struct {
	*rig[string]
	version atomic.Int64
}

// newWriter calls deliver, in place of a watch, before the write returns.
func newWriter(t *testing.T, result error, deliver func(*writer, metav1.Object), opts ...queue.Option) *writer {
	w := new(writer)
	w.rig = newRig(t, func(ctx context.Context, _ string) error {
		obj := object(int(w.version.Add(1)))
		deliver(w, obj)
		wrote(ctx, obj)
		return result
	}, opts...)
	return w
}

func immediately(w *writer, obj metav1.Object) { w.AddObject(obj) }
func notAtAll(*writer, metav1.Object)          {}

func lagging(lag time.Duration) func(*writer, metav1.Object) {
	return func(w *writer, obj metav1.Object) { time.AfterFunc(lag, func() { w.AddObject(obj) }) }
}

func TestFailingKeyThatWritesItsErrorKeepsItsBackoff(t *testing.T) {
	for name, deliver := range map[string]func(*writer, metav1.Object){
		"event before the response":    immediately,
		"event after the run":          lagging(ms),
		"event several attempts later": lagging(2 * time.Second),
		"no event":                     notAtAll,
		"event three times": func(w *writer, obj metav1.Object) {
			w.AddFor("a", obj)
			lagging(ms)(w, obj)
			lagging(50*ms)(w, obj)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWriter(t, errFailed, deliver)
				w.Add("a")
				w.start()
				pass(10 * time.Second)
				equal(t, "runs", len(w.take()), 11)
				w.AddObject(object(1000))
				w.expect("a#1@10s")
			})
		})
	}
}

func TestOwnWriteShortensNoDelayAndRevivesNothing(t *testing.T) {
	for result, want := range map[error][]string{
		queue.RetryAfter(errFailed, time.Minute): {"a#1@0s", "a#2@1m0s"},
		queue.Permanent(errFailed):               {"a#1@0s"},
	} {
		for _, deliver := range []func(*writer, metav1.Object){immediately, lagging(time.Second)} {
			synctest.Test(t, func(t *testing.T) {
				w := newWriter(t, result, deliver)
				w.Add("a")
				w.start()
				pass(90 * time.Second)
				w.expect(want...)
			})
		}
	}
}

func TestOwnWriteQueuesTheKeyAfterAnySuccess(t *testing.T) {
	for _, result := range []error{nil, queue.RequeueAfter(10 * time.Hour)} {
		synctest.Test(t, func(t *testing.T) {
			w := newWriter(t, result, func(w *writer, obj metav1.Object) {
				if obj.GetResourceVersion() == "1" {
					w.AddObject(obj)
				}
			})
			w.Add("a")
			w.start()
			w.expect("a#1@0s", "a#1@0s")
			w.AddObject(object(2))
			w.expect("a#1@0s")
		})
	}
}

func TestForeignChangeDuringARunCountsBesideTheOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, errFailed, func(w *writer, obj metav1.Object) {
			if obj.GetResourceVersion() == "1" {
				w.AddObject(object(1000))
			}
			w.AddObject(obj)
		})
		w.Add("a")
		w.start()
		w.expect("a#1@0s", "a#1@0s")
	})
}

func TestAnyDoubtCountsAsForeign(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		doubtful := []*metav1.ObjectMeta{{Name: "a", UID: "uid"}, {Name: "a", ResourceVersion: "1"}, {Name: "a", UID: "other", ResourceVersion: "1"}}
		var last context.Context
		r := newRig(t, func(ctx context.Context, _ string) error {
			for _, obj := range []metav1.Object{object(1), doubtful[0], doubtful[1]} {
				wrote(ctx, obj)
			}
			if last != nil {
				wrote(last, object(2)) // that run is over
			}
			last = ctx
			return errFailed
		})
		r.Add("a")
		r.start()
		r.take()
		for _, obj := range append(doubtful, object(2)) {
			r.AddObject(obj)
			r.expect("a#1@0s")
		}
		r.AddFor("b", object(1)) // another key's write
		r.expect("b#1@0s")
	})
}

func TestGiveUpHooksWriteDoesNotReviveTheKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *rig[string]
		r = newRig(t, fail[string], queue.WithMaxAttempts(1), queue.WithGiveUp(func(ctx context.Context, _ string, _ error) {
			r.AddObject(object(1))
			wrote(ctx, object(1))
		}))
		r.Add("a")
		r.start()
		pass(9 * time.Minute)
		r.AddObject(object(1))
		r.expect("a#1@0s")
		pass(time.Minute)
		r.expectEmpty()
	})
}

func TestOnlyTheLastSixteenRunsWritesAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWriter(t, queue.RetryAfter(errFailed, time.Second), notAtAll)
		w.Add("a")
		w.start()
		pass(16 * time.Second)
		equal(t, "runs", len(w.take()), 17)
		w.AddObject(object(2))
		w.expect()
		w.AddObject(object(1))
		w.expect("a#1@16s")
	})
}

func TestFailingKeyKeepsItsDelayHoweverManyObjectsItWrites(t *testing.T) {
	for name, deliver := range map[string]func(*writer, metav1.Object){"during the run": immediately, "after it": lagging(ms)} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := new(writer)
				w.rig = newRig(t, func(ctx context.Context, _ string) error {
					for range 5000 {
						obj := object(int(w.version.Add(1)))
						deliver(w, obj)
						wrote(ctx, obj)
					}
					return queue.RetryAfter(errFailed, time.Hour)
				})
				w.Add("a")
				w.start()
				pass(90 * time.Minute)
				w.expect("a#1@0s", "a#2@1h0m0s")
			})
		})
	}
}

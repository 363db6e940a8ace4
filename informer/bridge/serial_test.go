package bridge_test

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconq/reconq/informer"
)

// An overlapCounter counts the calls of a function, and those that began during another.
type overlapCounter struct{ running, calls, overlaps atomic.Int32 }

func (c *overlapCounter) call() {
	c.calls.Add(1)
	if c.running.Add(1) > 1 {
		c.overlaps.Add(1)
	}
	for range 100 {
		runtime.Gosched()
	}
	c.running.Add(-1)
}

// expectSerial runs f on several goroutines, and checks that c's function was called
// for each of them, and never during another call.
func (w *world) expectSerial(c *overlapCounter, f func(n int)) {
	w.Helper()
	const goroutines = 16
	synctest.Wait()
	c.calls.Store(0)
	var wg sync.WaitGroup
	for n := range goroutines {
		wg.Go(func() { f(n) })
	}
	wg.Wait()
	synctest.Wait()
	if calls, overlaps := c.calls.Load(), c.overlaps.Load(); calls < goroutines || overlaps > 0 {
		w.Errorf("got %d calls and %d overlaps, want at least %d and none", calls, overlaps, goroutines)
	}
}

func TestAKindsTransformIsCalledForOneObjectAtATime(t *testing.T) {
	inWorld(t, func(w *world) {
		var counter overlapCounter
		transform := func(obj any) (any, error) {
			counter.call()
			return obj, nil
		}
		mgr := w.newManager(manager.Options{Cache: cache.Options{
			ByObject: map[client.Object]cache.ByObject{&corev1.ConfigMap{}: {Transform: transform}},
		}})
		w.start(mgr)
		w.equal(w.configMaps(mgr.GetClient()), []string{})
		w.expectSerial(&counter, func(n int) {
			if err := mgr.GetClient().Create(w.Context(), configMap(fmt.Sprint("a/m", n))); err != nil {
				w.Error(err)
			}
		})
	})
}

// Beside an undecodable object, a list by field calls the index function itself.
func TestAnIndexFunctionIsCalledForOneObjectAtATime(t *testing.T) {
	inWorld(t, func(w *world) {
		var counter overlapCounter
		w.create(widget("a/good", int64(1)), widget("b/bad", "big"))
		c := w.startCache(cache.Options{})
		w.ok(c.IndexField(w.Context(), &Widget{}, "size", func(obj client.Object) []string {
			counter.call()
			return []string{fmt.Sprint(obj.(*Widget).Size)}
		}))
		w.says(c.List(w.Context(), new(WidgetList)), informer.ErrIncomplete.Error())
		w.expectSerial(&counter, func(int) {
			if err := c.List(w.Context(), new(WidgetList), client.InNamespace("a"), client.MatchingFields{"size": "1"}); err != nil {
				w.Error(err)
			}
		})
	})
}

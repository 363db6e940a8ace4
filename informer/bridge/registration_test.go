package bridge_test

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer/informertest"
)

// syncOf returns the channel of an informer's or a registration's HasSyncedChecker.
func syncOf(v any) <-chan struct{} {
	return callNewer(v, "HasSyncedChecker").(interface{ Done() <-chan struct{} }).Done()
}

func TestAHandlerHoldsUpNothingButItself(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/m"))
		c := w.newCache(cache.Options{})
		maps := must(c.GetInformer(w.Context(), &corev1.ConfigMap{}))
		gate, events := make(chan struct{}), new(journal)
		stuck := must(maps.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: func(any) { <-gate }}))
		quick := must(maps.AddEventHandler(events))
		w.equal(maps.HasSynced(), false)
		w.start(c)

		w.equal(c.WaitForCacheSync(w.Context()), true)
		w.equal(w.configMaps(c), []string{"a/m"})
		<-syncOf(maps)
		<-syncOf(quick)
		w.equal(events.take(), []string{"add m"})
		w.equal(stuck.HasSynced(), false)
		close(gate)
		<-syncOf(stuck)
	})
}

func TestARemovedHandlerOrInformerSendsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.newCache(cache.Options{SyncPeriod: new(time.Minute)})
		maps := must(c.GetInformer(w.Context(), &corev1.ConfigMap{}))
		var early, late, kept journal
		w.ok(maps.RemoveEventHandler(must(maps.AddEventHandler(&early))))
		registration := must(maps.AddEventHandler(&late))
		must(maps.AddEventHandler(&kept))
		w.start(c)
		w.ok(maps.RemoveEventHandler(registration))
		w.ok(maps.RemoveEventHandler(registration))
		w.create(configMap("a/first"))
		w.expect(&kept, "add first")

		w.ok(c.RemoveInformer(w.Context(), &corev1.ConfigMap{}))
		w.create(configMap("a/second"))
		time.Sleep(time.Hour)
		for _, j := range []*journal{&early, &late, &kept} {
			w.expect(j)
		}
		w.equal(maps.IsStopped(), true)
		w.says(errorOf(maps.AddEventHandler(&kept)), "stopped")
		w.equal(w.configMaps(c), []string{"a/first", "a/second"})
	})
}

func TestAHandlersOwnResyncPeriodHasClientGosLimits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/m"))
		c := w.newCache(cache.Options{SyncPeriod: new(time.Minute)})
		maps := must(c.GetInformer(w.Context(), &corev1.ConfigMap{}))
		var never, tooOften, slow, late journal
		must(maps.AddEventHandlerWithResyncPeriod(&never, 0))
		must(maps.AddEventHandlerWithResyncPeriod(&tooOften, time.Millisecond))
		must(maps.AddEventHandlerWithResyncPeriod(&slow, 2*time.Minute))
		w.start(c)
		must(maps.AddEventHandlerWithResyncPeriod(&late, time.Second))
		time.Sleep(2 * time.Minute)
		synctest.Wait()
		resyncs := func(j *journal) int { return len(j.take()) - 1 }
		w.equal([]int{resyncs(&never), resyncs(&tooOften), resyncs(&slow), resyncs(&late)}, []int{0, 120, 1, 2})
	})
}

func TestALongOutageDeletesOnlyWhatIsGone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/gone"), configMap("a/kept"), configMap("a/own"), configMap("a/replaced"))
		mgr := w.newManager(manager.Options{})
		w.start(mgr)
		maps := must(mgr.GetCache().GetInformer(w.Context(), &corev1.ConfigMap{}))
		var plain, reasons journal
		must(maps.AddEventHandler(&plain))
		w.ok(mgr.GetClient().Delete(w.Context(), configMap("a/own")))
		w.expect(&plain, "add gone", "add kept", "add own", "add replaced", "delete own")
		must(maps.AddEventHandler(handler.Events(func(e handler.Event[client.Object]) {
			if e.Type == handler.Deleted {
				reasons.add("%v", e.Reason)
			}
		})))

		liftWatch := w.Fail(informertest.Fault{Verb: "watch", Resource: "configmaps", Err: forbidden})
		liftList := w.Fail(informertest.Fault{Verb: "list", Resource: "configmaps", Err: forbidden})
		w.CutWatches()
		time.Sleep(10 * time.Minute)
		w.unknown(mgr.GetClient().Get(w.Context(), key("a/kept"), new(corev1.ConfigMap)))
		w.expect(&reasons, "Unavailable", "Unavailable", "Unavailable")
		w.expect(&plain)

		w.ok(w.other.Delete(w.Context(), configMap("a/gone")))
		w.ok(w.other.Delete(w.Context(), configMap("a/replaced")))
		w.create(configMap("a/replaced"))
		liftWatch()
		liftList()
		time.Sleep(2 * time.Minute)
		w.expect(&plain, "update kept", "tombstone a/replaced", "add replaced", "tombstone a/gone")
	})
}

func TestAHandlersPanicAtAHeldDeleteCostsOnlyThatEvent(t *testing.T) {
	inWorld(t, func(w *world) {
		w.create(configMap("a/one"), configMap("a/two"))
		var deletes journal
		must(must(w.startCache(cache.Options{}).GetInformer(w.Context(), &corev1.ConfigMap{})).AddEventHandler(
			toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) {
				deletes.add("%T", obj)
				_ = obj.(*corev1.ConfigMap) // This handler does not expect a tombstone.
			}}))
		liftWatch := w.Fail(informertest.Fault{Verb: "watch", Resource: "configmaps", Err: forbidden})
		liftList := w.Fail(informertest.Fault{Verb: "list", Resource: "configmaps", Err: forbidden})
		w.CutWatches()
		time.Sleep(10 * time.Minute)
		w.ok(w.other.Delete(w.Context(), configMap("a/one")))
		w.ok(w.other.Delete(w.Context(), configMap("a/two")))
		liftWatch()
		liftList()
		time.Sleep(2 * time.Minute)
		w.expect(&deletes, "cache.DeletedFinalStateUnknown", "cache.DeletedFinalStateUnknown")
	})
}

package informer_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
)

func TestHandlersGetEveryChangeInOrder(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		early := record(maps)
		w.start()
		w.put("a", "2")
		w.put("b", "1")
		w.remove("a")
		w.expect(early, "add a=1", "update a=2", "add b=1", "delete a=2 Gone")
		w.expect(record(maps), "add b=1")
	})
}

func TestAPlainClientGoHandlerWorks(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		var j journal
		watch(w, filter{}).AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
			AddFunc:    func(obj any, initial bool) { j.add("add %s %v", short(obj.(configMap)), initial) },
			UpdateFunc: func(old, obj any) { j.add("%s to %s", show(old.(configMap), nil), show(obj.(configMap), nil)) },
			DeleteFunc: func(obj any) { j.add("delete %s", short(obj.(configMap))) },
		})
		w.start()
		w.put("b", "1")
		w.put("b", "2")
		w.remove("b")
		w.expect(&j, "add a true", "add b false", "b=1 to b=2", "delete b")
	})
}

func TestARelistSendsOnlyWhatChanged(t *testing.T) {
	inEachMode(t, func(w *world) {
		for _, name := range []string{"changed", "deleted", "replaced", "same"} {
			w.put(name, "1")
		}
		maps := watch(w, filter{})
		events := record(maps)
		w.start()
		events.take()
		w.offline(func() {
			w.put("changed", "2")
			w.remove("deleted")
			w.remove("replaced")
			w.put("replaced", "2")
		})
		w.expectAnyOrder(events, "update changed=2", "delete deleted=1 Gone", "delete replaced=1 Gone", "add replaced=2")
		w.equal(maps.Err(), nil)
		w.equal(w.log.text(), "")
	})
}

func TestOnlyARealDeletionIsCalledGone(t *testing.T) {
	inEachMode(t, func(w *world) {
		first := func(cm configMap) bool { return cm.Data["v"] == "1" }
		same := func(cm configMap) configMap { return cm }
		selected := record(watch(w, filter{LabelSelector: "k=x"}))
		filtered := record(watch(w, filter{ObjectFilter: first}))
		trimmed := record(watch(w, filter{ObjectFilter: first, Transform: same}))
		w.start()

		w.put("a", "1", "k=x")
		w.put("a", "2")
		w.put("a", "1", "k=x")
		w.expect(selected, "add a=1", "delete a=1 Unknown", "add a=1")
		w.expect(filtered, "add a=1", "delete a=1 LeftFilter", "add a=1")
		w.expect(trimmed, "add a=1", "delete a=1 LeftFilter", "add a=1")

		w.offline(func() { w.put("a", "2") })
		w.expect(selected, "delete a=1 Unknown")
		w.expect(filtered, "delete a=1 LeftFilter")
		w.expect(trimmed, "delete a=1 Unknown")
	})
}

func TestSyncWaitsForHandlers(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		maps, gate := watch(w, filter{}), make(chan struct{})
		r := maps.AddEventHandler(handler.ObjectHandler(func(configMap) { <-gate }))
		synced := func() []bool { return []bool{r.HasSynced(), maps.HasSynced(), w.client.HasSynced()} }
		w.launch()
		w.equal(synced(), []bool{false, false, false})
		close(gate)
		synctest.Wait()
		w.equal(synced(), []bool{true, true, true})
	})
}

func TestRemovingOneHandlerLeavesTheOther(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		var once journal
		var r *informer.Registration
		r = maps.AddEventHandler(handler.ObjectHandler(func(cm configMap) { once.add("%s", cm.Name); r.Remove() }))
		other := record(maps)
		w.start()
		w.put("a", "1")
		w.put("b", "1")
		w.expect(&once, "a")
		w.expect(other, "add a=1", "add b=1")

		maps.ShutdownHandlers()
		w.put("c", "1")
		w.expect(other)
		w.equal(show(maps.Get(key("c"))), "c=1")
	})
}

func TestAStalledHandlerDelaysNobodyAndItsUpdatesMerge(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(w *world) {
		maps, gate := watch(w, filter{}), make(chan struct{})
		var stalled, picky journal
		maps.AddEventHandler(handler.Events(func(e handler.Event[configMap]) { <-gate; stalled.add("%s", showEvent(e)) }))
		maps.AddEventHandler(handler.Events(func(e handler.Event[configMap]) { <-gate; picky.add("%s", showEvent(e)) }, handler.LabelsChanged))
		prompt := record(maps)
		w.start()

		for n := range 1100 {
			w.put("a", fmt.Sprint(n))
		}
		w.remove("a")
		w.put("a", "new")
		w.put("a", "newer")
		synctest.Wait()
		w.equal(len(prompt.take()), 1103)

		close(gate)
		w.expect(&picky, "add a=0", "update a=1099", "delete a=1099 Gone", "add a=new")
		events := stalled.take()
		if len(events) > 1006 {
			w.Errorf("the backlog was %d events", len(events))
		}
		w.equal(events[len(events)-4:], []string{"update a=1099", "delete a=1099 Gone", "add a=new", "update a=newer"})
	})
}

func TestAHandlerThatPanicsOrExitsLosesOneEvent(t *testing.T) {
	inEachMode(t, func(w *world) {
		var seen journal
		watch(w, filter{}).AddEventHandler(handler.ObjectHandler(func(cm configMap) {
			switch cm.Name {
			case "panics":
				panic("boom")
			case "exits":
				runtime.Goexit()
			}
			seen.add("%s", cm.Name)
		}))
		w.start()
		for _, name := range []string{"panics", "exits", "fine"} {
			w.put(name, "1")
		}
		w.expect(&seen, "fine")
		w.says(w.log.text(), "a handler panicked: boom", "ns/panics")
		w.equal(len(w.TakePanics()), 1)
	})
}

func TestAResyncFollowsTheEventsThatWait(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		w.put("b", "1")
		maps := watch(w, filter{})
		others := record(maps)
		w.start()
		var j journal
		gate := make(chan struct{})
		slow := maps.AddEventHandler(handler.Events(func(e handler.Event[configMap]) {
			<-gate
			j.add("%s", showEvent(e))
		}))
		w.put("a", "2")
		w.remove("b")
		synctest.Wait()
		others.take()
		slow.Resync()
		close(gate)
		w.expect(&j, "add a=1", "add b=1", "update a=2", "delete b=1 Gone", "update a=2")
		w.expect(others)
	})
}

func TestAHandlersSyncIsAwaitedAlone(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		w.start()
		gate := make(chan struct{})
		defer close(gate)
		stuck := maps.AddEventHandler(handler.ObjectHandler(func(configMap) { <-gate }))
		quick := maps.AddEventHandler(handler.ObjectHandler(func(configMap) {}))
		w.ok(quick.WaitForSync(w.Context()))

		time.AfterFunc(time.Second, stuck.Remove)
		w.says(stuck.WaitForSync(w.Context()), "removed")
	})
}

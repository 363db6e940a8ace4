package informer_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/informer"
)

func TestAnUndecodableObjectHarmsOnlyItself(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.install(true)
		w.putWidget("good", "{size: 1}")
		w.putWidget("early", "{size: hunter2}")
		w.putWidget("late", "{size: 1}")
		all := watch(w, informer.Filter[*Widget]{})
		events := record(all)
		bySize := informer.NewIndex(all, func(x *Widget) []int64 { return []int64{x.Spec.Size} })
		w.start()
		w.putWidget("late", "{size: 1, due: hunter2}")
		w.putWidget("good", "{size: 2}")
		w.offline(func() {})
		w.expectAnyOrder(events, "add good=1", "add late=1", "update good=2")

		err := errorOf(all.Get(key("early")))
		w.says(err, "widgets.example.com ns/early is unavailable", "spec.size")
		w.equal(show(all.Get(key("late"))), "unavailable")
		w.equal(showAll(all.List("", nil)), "good=2 incomplete")
		w.equal(showAll(all.List("", must(labels.Parse("name=good")))), "good=2")
		w.equal(showAll(all.List("other", nil)), "")
		w.equal(showAll(bySize.Lookup(1)), "incomplete")
		s := w.client.Snapshot()[0]
		w.equal([]any{s.Objects, s.Unreadable, s.Err}, []any{1, 2, nil})
		log := w.log.text()
		w.equal([]int{strings.Count(log, "ns/early"), strings.Count(log, "ns/late"), strings.Count(log+err.Error(), "hunter2")}, []int{1, 1, 0})

		w.putWidget("early", "{size: 3}")
		w.putWidget("late", "{size: 3}")
		w.expect(events, "add early=3", "update late=3")
		w.equal(showAll(bySize.Lookup(3)), "early=3 late=3")

		w.putWidget("late", "{size: big}")
		w.ok(w.dynamic.Resource(widgets).Namespace("ns").Delete(w.Context(), "late", metav1.DeleteOptions{}))
		w.expect(events, "delete late=3 Gone")
		w.equal(showAll(all.List("", nil)), "early=3 good=2")
	})
}

func TestAnObjectThatPanicsAFunctionHarmsOnlyItself(t *testing.T) {
	touch := func(cm configMap) configMap {
		if cm.Data["v"] == "bomb" {
			panic("boom")
		}
		return cm
	}
	for name, f := range map[string]filter{
		"filter":        {ObjectFilter: func(cm configMap) bool { return touch(cm) != nil }},
		"transform":     {Transform: touch},
		"nil transform": {Transform: func(cm configMap) configMap { return map[bool]configMap{true: cm}[cm.Data["v"] != "bomb"] }},
	} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(w *world) {
				maps, neighbour := watch(w, f), watch(w, filter{})
				events := record(maps)
				w.start()
				w.put("a", "1")
				w.put("a", "bomb")
				w.put("b", "1")
				w.expect(events, "add a=1", "add b=1")
				w.equal(showAll(maps.List("", nil)), "b=1 incomplete")
				w.equal(showAll(neighbour.List("", nil)), "a=bomb b=1")
				w.says(w.log.text(), "panicked", "ns/a")

				w.put("a", "2")
				w.expect(events, "update a=2")
			})
		})
	}
}

func TestAnObjectThatPanicsAnIndexMakesOnlyThatIndexIncomplete(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{})
		second := informer.NewIndex(maps, func(cm configMap) []string { return []string{byValue(cm)[1]} })
		w.put("a", "x+y")
		w.put("b", "x")
		w.start()
		w.equal(showAll(second.Lookup("y")), "a=x+y incomplete")
		w.equal(showAll(maps.List("", nil)), "a=x+y b=x")
		w.remove("b")
		w.Settle()
		w.equal(showAll(second.Lookup("y")), "a=x+y")
	})
}

func TestAnObjectThatPanicsItsDecoderHarmsOnlyItself(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.install(true)
		w.putWidget("good", "{size: 1}")
		w.putWidget("bad", "{fuse: hunter2}")
		all := watch(w, informer.Filter[*Widget]{})
		w.start()
		w.equal(showAll(all.List("", nil)), "good=1 incomplete")
		log := w.log.text()
		w.says(log, "ns/bad", "panicked")
		w.equal(strings.Count(log, "hunter2"), 0)
	})
}

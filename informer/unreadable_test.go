package informer_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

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
		w.quiet()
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
		w.equal([]int{strings.Count(log, "ns/early"), strings.Count(log, "ns/late"), strings.Count(log+err.Error(), "hunter2")}, []int{2, 2, 0}) // The relist logs each again.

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

func TestAnObjectThatAnUndecodableOneReplacesIsDeleted(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.install(true)
		w.putWidget("a", "{size: 1}")
		all := watch(w, informer.Filter[*Widget]{})
		events := record(all)
		w.start()
		w.offline(func() {
			w.ok(w.dynamic.Resource(widgets).Namespace("ns").Delete(w.Context(), "a", metav1.DeleteOptions{}))
			w.putWidget("a", "{size: big}")
		})
		w.expect(events, "add a=1", "delete a=1 Gone")
		w.equal(show(all.Get(key("a"))), "unavailable")
		w.putWidget("a", "{size: 2}")
		w.expect(events, "add a=2")
	})
}

func TestAnIndexThatIsMadeLateKnowsOfUndecodableObjects(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.install(true)
		w.putWidget("good", "{size: 1}")
		w.putWidget("bad", "{size: big}")
		all := watch(w, informer.Filter[*Widget]{})
		w.start()
		bySize := informer.NewIndex(all, func(x *Widget) []int64 { return []int64{x.Spec.Size} })
		w.equal(showAll(bySize.Lookup(1)), "good=1 incomplete")
		w.putWidget("bad", "{size: 1}")
		w.quiet()
		w.equal(showAll(bySize.Lookup(1)), "bad=1 good=1")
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
				w.equal(len(w.TakePanics()), 1)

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
		w.equal(len(w.TakePanics()), 1)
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

func TestAnIndexedObjectThatGoesBadSpoilsOnlyItsOwnKeys(t *testing.T) {
	for bad, panics := range map[string]int{"{size: big}": 0, "{size: -1}": 2} {
		inEachMode(t, func(w *world) {
			w.install(true)
			w.putWidget("a", "{size: 1}")
			w.putWidget("b", "{size: 2}")
			bySize := informer.NewIndex(watch(w, informer.Filter[*Widget]{}), func(x *Widget) []int {
				return []int{len(make([]bool, x.Spec.Size))} // It panics if that is negative.
			})
			runs := w.follow(func(ctx context.Context) string { return showAll(bySize.Fetch(ctx, 1)) })
			for range 2 {
				w.putWidget("a", strings.Replace(bad, "}", fmt.Sprintf(", other: %d}", len(w.TakeWrites())), 1))
				w.quiet()
				w.equal([]string{showAll(bySize.Lookup(1)), showAll(bySize.Lookup(2))}, []string{"incomplete", "b=2"})
			}
			runs.take()
			w.putWidget("a", "{size: 2}")
			w.expect(runs, "[]")
			w.equal(showAll(bySize.Lookup(2)), "a=2 b=2")
			w.equal(len(w.TakePanics()), panics)
		})
	}
}

func TestAnIndexKeyThatCannotBeComparedHarmsNothingElse(t *testing.T) {
	inEachMode(t, func(w *world) {
		odd := map[string]any{"slice": []int{1}, "nan": math.NaN(), "nested": struct{ v any }{map[int]int{}}, "fine": nil}
		maps := watch(w, filter{})
		index := informer.NewIndex(maps, func(cm configMap) []any { return []any{odd[cm.Name], "all"} })
		for name := range odd {
			w.put(name, "1")
		}
		w.start()
		w.equal([]string{showAll(index.Lookup("all")), showAll(index.Lookup(nil))}, []string{"fine=1 nan=1 nested=1 slice=1", "fine=1"})
		w.says(errorOf(index.Lookup(odd["slice"])), "[]int cannot be compared")
		w.says(w.log.text(), "ns/slice", "ns/nan", "ns/nested")
	})
}

func TestAnObjectThatIsNestedAsDeeplyAsAServerAllowsHarmsOnlyItself(t *testing.T) {
	widget := func(name, version string, depth int) string {
		return fmt.Sprintf(`{"metadata":{"namespace":"ns","name":%q,"resourceVersion":%q},"spec":{"size":1,"x":%s%s}}`,
			name, version, strings.Repeat("[", depth), strings.Repeat("]", depth))
	}
	for depth, want := range map[int]string{9998: "listed=1 next=1 watched=1", 9999: "next=1 incomplete"} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, "listed")
			w.install(true)
			w.answer(func(req *http.Request) bool { return !isDiscovery(req) && !req.URL.Query().Has("sendInitialEvents") },
				func(req *http.Request) (*http.Response, error) {
					if !isWatch(req) {
						return jsonText(`{"metadata":{"resourceVersion":"1"},"items":[` + widget("listed", "1", depth) + `]}`)(req)
					}
					events := fmt.Sprintf(`{"type":"ADDED","object":%s}{"type":"ADDED","object":%s}`, widget("watched", "2", depth), widget("next", "3", 1))
					return respond(http.StatusOK, "application/json", io.MultiReader(strings.NewReader(events), silence{req.Context()}))
				})
			all := watch(w, informer.Filter[*Widget]{})
			w.launch()
			w.equal([]any{showAll(all.List("", nil)), all.Err()}, []any{want, nil})
		})
	}
}

func TestAReplyWithNoObjectIsAnError(t *testing.T) {
	for contentType, bodies := range map[string][]string{
		"application/vnd.kubernetes.protobuf": {"", "k8s\x00", "k8s\x00\x12\x00"},
		"application/json":                    {"", "{}", "null", "<html>"},
	} {
		for _, body := range bodies {
			inOneMode(t, func(w *world) {
				w.answer(func(req *http.Request) bool { return !isDiscovery(req) }, func(*http.Request) (*http.Response, error) {
					return respond(http.StatusOK, contentType, strings.NewReader(body))
				})
				maps := watch(w, filter{}, informer.Optional())
				w.launch()
				w.says(errorOf(maps.GetLive(w.Context(), key("a"))), "the server")
				w.equal(showAll(maps.List("", nil)), "unavailable")
			})
		}
	}
}

package informer_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

// compare checks that a default cache gives private copies of what a shared one holds.
func compare[T informer.Object](w *world, wantPacked bool, open func(...informer.Option) *informer.Informer[T]) {
	w.Helper()
	shared, plain := open(informer.Shared()), open()
	w.Settle()
	for range 2 {
		want, got := must(shared.List("", nil)), must(plain.List("", nil))
		if len(want) == 0 || !reflect.DeepEqual(got, want) {
			w.Fatalf("got  %+v\nwant %+v", got, want)
		}
		got[0].SetName("scribbled")
	}
	w.equal([]any{plain.Retained().Packed == len(must(plain.List("", nil))), shared.Retained().Packed}, []any{wantPacked, 0})
}

func typed[T informer.Object](w *world, transform func(T) T) func(...informer.Option) *informer.Informer[T] {
	return func(opts ...informer.Option) *informer.Informer[T] {
		return informer.NewFiltered(w.client, informer.Filter[T]{Transform: transform}, opts...)
	}
}

func TestEveryTypeIsPackedAndGivesExactlyWhatASharedCacheHolds(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		w.putWidget("empty-list", `{size: 9007199254740993, parts: [], due: "2030-01-01T00:00:00Z", ratio: 1.5}`)
		w.putWidget("no-list", "{}")
		name := metav1.ObjectMeta{Name: "a", Labels: map[string]string{"k": ""}}
		must(w.kube.CoreV1().Secrets("ns").Create(w.Context(), &corev1.Secret{ObjectMeta: name, Data: map[string][]byte{"k": noise(0, 32<<10)}}, metav1.CreateOptions{}))
		must(w.kube.CoreV1().Pods("ns").Create(w.Context(), &corev1.Pod{ObjectMeta: name, Spec: corev1.PodSpec{
			Overhead: corev1.ResourceList{"cpu": resource.MustParse("0.25")}, SecurityContext: new(corev1.PodSecurityContext),
		}}, metav1.CreateOptions{}))
		w.start()

		compare(w, true, typed[*corev1.Pod](w, nil))
		compare(w, true, typed[*Widget](w, nil))
		compare(w, true, typed(w, func(p *corev1.Pod) *corev1.Pod { p.Spec.Overhead = nil; return p }))
		compare(w, true, typed(w, func(p *corev1.Pod) *corev1.Pod { p.Spec.Volumes = []corev1.Volume{}; return p }))
		compare(w, false, typed(w, func(x *Widget) *Widget { x.private = new(1); return x }))
		compare(w, false, typed[*corev1.Secret](w, nil))
		compare(w, true, func(opts ...informer.Option) *informer.Informer[*unstructured.Unstructured] {
			return informer.NewDynamic(w.client, widgets, informer.Filter[*unstructured.Unstructured]{}, opts...)
		})
		compare(w, true, func(opts ...informer.Option) *informer.Informer[*metav1.PartialObjectMetadata] {
			return informer.NewMetadata(w.client, widgets, informer.Filter[*metav1.PartialObjectMetadata]{}, opts...)
		})
	})
}

// spoiled makes the protobuf of a ConfigMap malformed if its value is "bad". The metadata stays whole.
type spoiled struct{ io.ReadCloser }

func (s spoiled) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\x12\x03bad"), []byte("\x12\x7fbad")))
	return n, err
}

func (w *world) spoil() {
	w.setIntercept(func(_ *http.Request, send sender) (*http.Response, error) {
		resp, err := send()
		if err == nil {
			resp.Body = spoiled{resp.Body}
		}
		return resp, err
	})
}

func TestMalformedProtobufIsFoundWhenItIsReadAndHarmsOnlyItself(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.spoil()
		w.put("good", "1", "name=good")
		w.put("early", "bad")
		w.put("late", "1")
		w.put("never", "bad")
		maps, filtered := watch(w, filter{}), watch(w, filter{ObjectFilter: func(configMap) bool { return true }})
		events, index := record(maps), informer.NewIndex(maps, byValue)
		w.start()
		w.put("late", "bad")
		w.expect(events, "add good=1", "add late=1")

		w.says(errorOf(maps.Get(key("early"))), "configmaps ns/early is unavailable", "cannot be decoded")
		w.equal([]string{showAll(maps.List("", nil)), showAll(filtered.List("", nil)), showAll(index.Lookup("1"))},
			[]string{"good=1 incomplete", "good=1 incomplete", "good=1 incomplete"})
		w.equal(showAll(maps.List("", must(labels.Parse("name=good")))), "good=1")
		w.says(w.log.text(), "Cannot decode an object", "ns/early")

		w.put("early", "2")
		w.put("late", "2")
		w.put("good", "bad")
		w.remove("good")
		w.remove("never")
		w.expect(events, "add early=2", "update late=2", "delete good=1 Gone")
		w.equal(showAll(maps.List("", nil)), "early=2 late=2")
	})
}

func TestAHandlerOfKeysDecodesNothing(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.spoil()
		var seen journal
		watch(w, filter{}).AddEventHandler(handler.ObjectHandler(func(obj queue.Object) { seen.add("%s", obj.GetName()) }))
		w.start()
		w.put("a", "bad")
		w.expect(&seen, "a")
		w.equal(strings.Contains(w.log.text(), "Cannot decode"), false)
	})
}

func TestAHandlerOfQueueObjectsGetsAllOfTheMetadataAndNoMore(t *testing.T) {
	describe := func(obj metav1.Object) string {
		if obj == nil {
			return "none"
		}
		return fmt.Sprintln(obj.GetNamespace(), obj.GetName(), obj.GetUID(), obj.GetResourceVersion(), obj.GetGeneration(), obj.GetLabels(), obj.GetCreationTimestamp())
	}
	metadata := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
	for _, example := range []informer.Object{new(corev1.ConfigMap), new(Widget), parse("{apiVersion: v1, kind: ConfigMap}"), metadata} {
		inEachMode(t, func(w *world) {
			w.install(true)
			i := informer.NewFor(w.client, example, informer.Filter[informer.Object]{}, w.opts...)
			var partial, whole, types journal
			i.AddEventHandler(handler.Events(func(e handler.Event[queue.Object]) { partial.add("%s %s", describe(e.Old), describe(e.New)) }))
			i.AddEventHandler(handler.Events(func(e handler.Event[metav1.Object]) { whole.add("%s %s", describe(e.Old), describe(e.New)) }))
			for name, when := range map[string]handler.Predicate{"built-in": handler.GenerationChanged, "own": func(_, _ metav1.Object) bool { return true }} {
				i.AddEventHandler(handler.ObjectHandler(func(obj queue.Object) {
					types.add("%s: whole is %v", name, reflect.TypeOf(obj) == reflect.TypeOf(example))
				}, when))
			}
			w.start()
			for _, value := range []string{"1", "2"} {
				w.put("a", value, "k="+value)
				w.putWidget("a", "{size: "+value+"}")
			}
			w.remove("a")
			w.ok(w.dynamic.Resource(widgets).Namespace("ns").Delete(w.Context(), "a", metav1.DeleteOptions{}))
			w.quiet()
			w.expect(&partial, whole.take()...)
			told := types.text()
			w.equal([]int{strings.Count(told, "built-in: whole is false"), strings.Count(told, "own: whole is true")}, []int{3, 3})
		})
	}
}

func TestAChangeThatATransformRemovesWakesNoFetch(t *testing.T) {
	for _, read := range []string{"object", "list", "index"} {
		inEachMode(t, func(w *world) {
			w.put("a", "1")
			maps := watch(w, filter{Transform: func(cm configMap) configMap { cm.Labels = nil; return cm }})
			events, index := record(maps), informer.NewIndex(maps, func(configMap) []int { return []int{0} })
			runs := w.follow(func(ctx context.Context) string {
				switch read {
				case "object":
					return show(maps.Fetch(ctx, key("a")))
				case "list":
					return showAll(maps.FetchList(ctx, "ns", nil))
				}
				return showAll(index.Fetch(ctx, 0))
			})
			w.expect(runs, "[a=1]")
			newest := w.put("a", "1", "removed=yes")
			w.expect(runs)
			w.expect(events, "add a=1", "update a=1")
			w.equal(must(maps.Get(key("a"))).ResourceVersion, newest.ResourceVersion)
			w.put("a", "2")
			w.expect(runs, "[a=2]")
		})
	}
}

func TestWhatTheLibraryKeepsOfAReadDoesNotHoldTheWholeObject(t *testing.T) {
	const count, size = 20, 500_000
	inOneMode(t, func(w *world) {
		w.install(true)
		for n := range count {
			widget := parse("{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: ns, name: w%d}}", n)
			widget.Object["spec"] = map[string]any{"parts": []any{ // It would take long to parse as YAML.
				map[string]any{"name": fmt.Sprint("part", n)}, map[string]any{"name": strings.Repeat("x", size)},
			}}
			w.store(widgets, widget)
		}
		all, maps := watch(w, informer.Filter[*Widget]{}), watch(w, filter{})
		type ref struct{ name string }
		refsOf := func(x *Widget) []ref { return []ref{{name: x.Spec.Parts[0].Name}} }
		var index *informer.Index[*Widget, ref]
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, r ref) error {
			name := must(index.Fetch(ctx, r))[0].Spec.Parts[0].Name
			must(index.Fetch(ctx, ref{name: name[1:]}))
			must(maps.FetchList(ctx, name, labels.SelectorFromSet(labels.Set{name: name})))
			return errorOf(maps.Fetch(ctx, key(name)))
		}))
		w.start(q)

		before := liveHeap()
		index = informer.NewIndex(all, refsOf)
		all.AddEventHandler(handler.Map(q, refsOf))
		w.quiet()
		w.equal(maps.Retained().Topics, 2*count)
		if grown := liveHeap() - before; grown > count*size/4 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
		runtime.KeepAlive(index)
	})
}

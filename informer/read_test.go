package informer_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/informer"
)

var configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")

func byValue(cm configMap) []string { return strings.Split(cm.Data["v"], "+") }

func TestReadsAreUnavailableUntilSyncedAndThenTellWhatIsAbsent(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("b", "1", "k=x")
		w.put("a", "2")
		w.put("other/a", "3", "k=x")
		maps := watch(w, filter{})
		w.equal(show(maps.Get(key("a"))), "unavailable")
		w.equal(showAll(maps.List("", nil)), "unavailable")
		w.equal(w.requests.take(), []string(nil))

		w.start()
		w.equal(show(maps.Get(key("a"))), "a=2")
		w.equal(show(maps.Get(key("c"))), "absent")
		w.equal(showAll(maps.List("", nil)), "a=2 b=1 other/a=3")
		w.equal(showAll(maps.List("other", nil)), "other/a=3")
		w.equal(showAll(maps.List("", must(labels.Parse("k=x")))), "b=1 other/a=3")
		w.equal(showAll(maps.List("ns", must(labels.Parse("!k")))), "a=2")
		w.equal(showAll(maps.List("", labels.Nothing())), "")
		w.equal(len(must(maps.Get(key("a"))).ManagedFields), 0)
	})
}

func TestEachFilterNarrowsTheCache(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1", "k=x")
		w.put("b", "2")
		w.put("other/a", "3")
		odd := func(cm configMap) bool { return cm.Data["v"] != "2" }
		blank := func(configMap) configMap { return new(corev1.ConfigMap) }
		informers := map[string]*informer.Informer[configMap]{
			"other/a=3":     watch(w, filter{Namespace: "other"}),
			"a=1":           watch(w, filter{LabelSelector: "k=x"}),
			"b=2":           watch(w, filter{FieldSelector: "metadata.name=b"}),
			"a=1 other/a=3": watch(w, filter{ObjectFilter: odd}),
			"a= other/a=":   watch(w, filter{ObjectFilter: odd, Transform: blank}),
		}
		w.start()
		for want, i := range informers {
			w.equal(showAll(i.List("", nil)), want)
		}
	})
}

func TestMetadataAndDynamicInformersKnowTheirKind(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("listed", "1")
		metadata := informer.NewMetadata(w.client, configMaps, informer.Filter[*metav1.PartialObjectMetadata]{}, w.opts...)
		dynamic := informer.NewDynamic(w.client, configMaps, informer.Filter[*unstructured.Unstructured]{}, w.opts...)
		w.start()
		w.put("watched", "1")
		w.Settle()
		for _, name := range []string{"listed", "watched"} {
			w.equal(must(metadata.Get(key(name))).Kind, "ConfigMap")
			u := must(dynamic.Get(key(name)))
			w.equal([]any{u.GetAPIVersion(), u.GetKind(), u.Object["data"]}, []any{"v1", "ConfigMap", map[string]any{"v": "1"}})
		}
	})
}

func TestAnIndexFollowsChangesWheneverItIsMade(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "x+y+x")
		maps := watch(w, filter{})
		early := informer.NewIndex(maps, byValue)
		w.equal(showAll(early.Lookup("x")), "unavailable")
		w.start()
		w.put("b", "y")
		w.Settle()
		indexes := []*informer.Index[configMap, string]{early, informer.NewIndex(maps, byValue)}
		check := func(k, want string) {
			w.Helper()
			for _, x := range indexes {
				w.equal(showAll(x.Lookup(k)), want)
			}
		}
		check("x", "a=x+y+x")
		check("y", "a=x+y+x b=y")

		w.put("a", "z")
		w.remove("b")
		w.Settle()
		check("x", "")
		check("y", "")
		check("z", "a=z")
	})
}

func TestResourceForAsksTheServer(t *testing.T) {
	inEachMode(t, func(w *world) {
		kind := widgets.GroupVersion().WithKind("Widget")
		w.install(true)
		mapping := must(w.client.ResourceFor(w.Context(), kind))
		w.equal(fmt.Sprint(mapping.Resource, " ", mapping.Scope.Name()), widgets.String()+" namespace")
		w.equal(string(must(w.client.ResourceFor(w.Context(), corev1.SchemeGroupVersion.WithKind("Node"))).Scope.Name()), "root")
		w.uninstall()
		w.notServed(errorOf(w.client.ResourceFor(w.Context(), kind)))
	})
}

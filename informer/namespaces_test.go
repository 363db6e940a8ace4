package informer_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

var (
	namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")
	enrolled   = labels.SelectorFromSet(labels.Set{"enrolled": "true"})
)

func (w *world) enrol(namespace string, in bool) {
	w.store(namespaces, parse(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {enrolled: "%v"}}}`, namespace, in))
}

func TestADeniedNamespaceIsUnknownNotEmptyAndJoinsLater(t *testing.T) {
	inEachMode(t, func(w *world) {
		for _, name := range []string{"a/x", "b/x", "c/x", "d/x"} {
			w.put(name, "1")
		}
		lift := w.Fail(informertest.Fault{Verb: "list", Namespace: "b", Err: forbidden})
		set := informer.NewNamespaces("a", "b", "c")
		maps := watch(w, filter{Namespaces: set}, informer.Optional())
		events := record(maps)
		w.start()
		w.equal(w.client.HasSynced(), true)
		w.expectAnyOrder(events, "add a/x=1", "add c/x=1")
		w.equal(show(maps.Get(key("b/x"))), "unavailable")
		w.equal(show(maps.Get(key("d/x"))), "absent")
		w.equal(showAll(maps.List("a", nil)), "a/x=1")
		w.equal(showAll(maps.List("", nil)), "a/x=1 c/x=1 incomplete")
		w.says(maps.Err(), "configmaps in namespace b", "forbidden")

		lift()
		w.expect(events, "add b/x=1")
		set.Set("b", "d")
		w.equal(show(maps.Get(key("a/x"))), "absent")
		w.expectAnyOrder(events, "delete a/x=1 LeftFilter", "delete c/x=1 LeftFilter", "add d/x=1")
		set.Set()
		w.equal(showAll(maps.List("", nil)), "")
	})
}

func TestObjectsComeAndGoWithTheirNamespacesLabel(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.enrol("a", true)
		w.put("a/x", "1")
		w.put("b/x", "1")
		maps := watch(w, filter{Namespaces: informer.SelectNamespaces(w.client, enrolled)})
		none := watch(w, filter{Namespaces: informer.SelectNamespaces(w.client, labels.Nothing())})
		events := record(maps)
		w.start()
		w.expect(events, "add a/x=1")
		w.equal(showAll(none.List("", nil)), "")

		w.enrol("b", true)
		w.expect(events, "add b/x=1")
		w.enrol("a", false)
		w.expect(events, "delete a/x=1 LeftFilter")
		w.put("a/x", "2")
		w.expect(events)
		w.equal(showAll(maps.List("", nil)), "b/x=1")
	})
}

func TestTogglingANamespaceUnderLoadKeepsAHandlerSerialAndRight(t *testing.T) {
	inEachMode(t, func(w *world) {
		maps := watch(w, filter{Namespaces: informer.SelectNamespaces(w.client, enrolled)})
		var busy atomic.Bool
		present := 0
		maps.AddEventHandler(handler.Events(func(e handler.Event[configMap]) {
			w.equal(busy.Swap(true), false)
			defer busy.Store(false)
			must(maps.List("", nil))
			present += map[handler.EventType]int{handler.Added: 1, handler.Deleted: -1}[e.Type]
		}))
		w.start()
		for n := range 51 {
			w.enrol("ns", n%2 == 0)
			w.put(string(rune('a'+n%5)), metav1.Now().String()+string(rune('a'+n)))
		}
		w.quiet()
		w.equal(present, 5)
	})
}

func TestNothingIsKnownUntilTheNamespacesAre(t *testing.T) {
	inEachMode(t, func(w *world) {
		lift := w.Fail(informertest.Fault{Verb: "list", Resource: "namespaces", Err: forbidden})
		maps := watch(w, filter{Namespaces: informer.SelectNamespaces(w.client, nil)})
		w.launch()
		w.equal([]any{showAll(maps.List("", nil)), maps.HasSynced()}, []any{"unavailable", false})
		w.says(maps.Err(), "namespaces", "forbidden")
		lift()
		w.Settle()
		w.equal([]any{showAll(maps.List("", nil)), maps.HasSynced()}, []any{"", true})
	})
}

func TestSelectingNamespacesCostsTheirWritersNoRead(t *testing.T) {
	inEachMode(t, func(w *world) {
		watch(w, filter{Namespaces: informer.SelectNamespaces(w.client, nil)})
		r := namespaces
		w.store(r, parse("{apiVersion: v1, kind: Namespace, metadata: {name: a}}"))
		namespaces := informer.NewMetadata(w.client, r, informer.Filter[*metav1.PartialObjectMetadata]{})
		w.start()
		w.Fail(informertest.Fault{Verb: "get", Err: forbidden})
		w.ok(errorOf(namespaces.Modify(w.Context(), must(namespaces.Get(key("/a"))), func(m *metav1.PartialObjectMetadata) {
			m.Labels["k"] = "x"
		})))
	})
}

func TestAnImpossibleNamespaceInASetHarmsNoOther(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a/x", "1")
		w.put("b/x", "1")
		set := informer.NewNamespaces("a")
		maps := watch(w, filter{Namespaces: set})
		w.start()
		set.Set("a", "")
		w.quiet()
		w.equal([]string{show(maps.Get(key("a/x"))), showAll(maps.List("", nil))}, []string{"a/x=1", "a/x=1"})
		w.says(maps.Err(), `namespace ""`)
		set.Set("a")
		w.equal(maps.Err(), nil)
	})
}

func TestAClosedInformerNoLongerFollowsItsNamespaces(t *testing.T) {
	inOneMode(t, func(w *world) {
		set := informer.NewNamespaces("a")
		maps := watch(w, filter{Namespaces: set})
		w.start()
		maps.Close()
		w.requests.take()
		set.Set("a", "b")
		w.CutWatches()
		w.expect(&w.requests)
	})
}

func TestSelectedNamespacesAreWatchedOnlyWhileAnInformerUsesThem(t *testing.T) {
	inOneMode(t, func(w *world) {
		informer.SelectNamespaces(w.client, nil)
		w.start()
		for n := range 1000 {
			maps := watch(w, filter{Namespaces: informer.SelectNamespaces(w.client, labels.SelectorFromSet(labels.Set{"n": fmt.Sprint(n)}))})
			w.ok(maps.WaitForSync(w.Context()))
			maps.Close()
		}
		w.quiet()
		w.requests.take()
		w.CutWatches()
		w.expect(&w.requests)
	})
}

func TestASelectorOfNamespacesThatWouldPrintAsAnotherIsRefused(t *testing.T) {
	inOneMode(t, func(w *world) {
		set := informer.SelectNamespaces(w.client, labels.SelectorFromValidatedSet(labels.Set{"env": "prod,tier=db"}))
		w.says(watch(w, filter{Namespaces: set}).Err(), "the selector of namespaces", "prod,tier=db")
	})
}

func TestOnlyANamespacesFirstListIsInitial(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("late/x", "1")
		set := informer.NewNamespaces("ns", "denied")
		w.answer(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/denied/") }, plainText(403, "no"))
		var adds journal
		watch(w, filter{Namespaces: set}, informer.Optional()).AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
			AddFunc: func(obj any, initial bool) { adds.add("%s %v", short(obj.(configMap)), initial) },
		})
		w.start()
		w.put("live", "1")
		w.expect(&adds, "live false")
		set.Set("ns", "denied", "late")
		w.expect(&adds, "late/x true")
	})
}

func TestObjectsOfADroppedSelectionAreUnavailable(t *testing.T) {
	inOneMode(t, func(w *world) {
		selected := labels.Set{"k": "v"}
		must(w.kube.CoreV1().Namespaces().Create(w.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "sel", Labels: selected}}, metav1.CreateOptions{}))
		w.put("sel/a", "1")
		events := record(watch(w, filter{Namespaces: informer.SelectNamespaces(w.client, selected.AsSelector())}))
		w.start()
		w.answer(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/namespaces") }, plainText(403, "no"))
		w.CutWatches()
		time.Sleep(6 * time.Minute)
		w.says(events.text(), "Unavailable")
		w.equal(w.client.Snapshot()[0].WatchErrors > 0, true)
	})
}

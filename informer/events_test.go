package informer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

type keys = *queue.Queue[types.NamespacedName]

// recordKeys returns a queue that notes the keys that it runs.
func recordKeys() (keys, *journal) {
	runs := new(journal)
	return queue.New("q", queue.WithReconciler(func(_ context.Context, k types.NamespacedName) error {
		runs.add("%v", k)
		return nil
	})), runs
}

// adapters are the ways to queue a ConfigMap's own key.
var adapters = map[string]func(keys) cache.ResourceEventHandler{
	"ObjectHandler": func(q keys) cache.ResourceEventHandler { return handler.ObjectHandler(q.AddObject) },
	"Events": func(q keys) cache.ResourceEventHandler {
		return handler.Events(func(e handler.Event[configMap]) {
			if e.New != nil {
				q.AddObject(e.New)
			}
		})
	},
	"Map": func(q keys) cache.ResourceEventHandler {
		return handler.Map(q, func(cm configMap) []types.NamespacedName { return []types.NamespacedName{key(cm.Name)} })
	},
	"client-go's": func(q keys) cache.ResourceEventHandler {
		return cache.ResourceEventHandlerFuncs{
			AddFunc:    func(obj any) { q.AddObject(obj.(configMap)) },
			UpdateFunc: func(_, obj any) { q.AddObject(obj.(configMap)) },
		}
	},
}

func TestAListsEventsComeInOrderOfName(t *testing.T) {
	inEachMode(t, func(w *world) {
		var want []string
		for _, name := range numbered("m", 20) {
			w.put(name, "1")
			want = append(want, "add "+name+"=1")
		}
		slices.SortFunc(want, func(a, b string) int { return strings.Compare(a[:len(a)-2], b[:len(b)-2]) })
		events := record(watch(w, filter{}))
		w.start()
		w.expect(events, want...)
	})
}

func TestAFirstListIsLowPriorityWheneverItArrives(t *testing.T) {
	for name, adapter := range adapters {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(w *world) {
				gate := make(chan struct{})
				defer close(gate)
				q := queue.New("q", queue.WithReconciler(func(context.Context, types.NamespacedName) error {
					<-gate
					return nil
				}))
				q.Add(key("holds-the-worker"))
				w.put("listed", "1")
				w.launch(q)
				watch(w, filter{}).AddEventHandler(adapter(q))
				synctest.Wait()
				w.put("watched", "1")
				synctest.Wait()
				priority := func(name string) queue.Priority { return q.Search(name, 1).Keys[0].Priority }
				w.equal([]queue.Priority{priority("listed"), priority("watched")}, []queue.Priority{queue.Low, queue.Normal})
			})
		})
	}
}

func TestAMergedUpdateKeepsItsVersionSoAnUpdateOfItConflicts(t *testing.T) {
	t.Parallel()
	inEachMode(t, func(w *world) {
		maps, gate := watch(w, filter{}), make(chan struct{})
		var merged []configMap
		maps.AddEventHandler(handler.ObjectHandler(func(cm configMap) {
			<-gate
			if cm.Data["v"] == "1099" {
				merged = append(merged, cm.DeepCopy())
			}
		}))
		w.start()
		for n := range 1100 {
			w.put("a", fmt.Sprint(n))
		}
		synctest.Wait()
		close(gate)
		w.quiet()
		w.put("a", "newer")
		w.equal(len(merged), 1)
		w.conflict(errorOf(maps.Update(w.Context(), merged[0])))
	})
}

func TestAKeyRunsWhenItsOwnWriteReturnsInARefilledCache(t *testing.T) {
	for _, fetches := range []bool{false, true} {
		for _, failure := range []error{queue.Permanent(errors.New("bad")), queue.RetryAfter(errors.New("bad"), time.Hour)} {
			inEachMode(t, func(w *world) {
				w.put("a", "new")
				maps := watch(w, filter{}, informer.Optional())
				var runs journal
				q := queue.New("q", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
					if !fetches {
						defer func() { runs.add("%s", show(maps.Get(k))) }()
					} else {
						defer func() { runs.add("%s", show(maps.Fetch(ctx, k))) }()
					}
					if cm, _ := maps.Get(k); cm != nil {
						must(maps.Modify(ctx, cm, setValue("written")))
					}
					return failure
				}))
				if fetches {
					q.Add(key("a"))
				} else {
					maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
				}
				w.launch(q)
				lift := w.Fail(informertest.Fault{Resource: "configmaps", Err: forbidden})
				w.CutWatches()
				time.Sleep(time.Minute)
				lift()
				time.Sleep(time.Minute)
				w.equal(runs.take(), []string{"a=written", "unavailable", "a=written"})
			})
		}
	}
}

func TestDeletingByNameWhatAStrangerHasChangedAndDeletedIsOneDelete(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		events := record(maps)
		w.start()
		release := w.HoldWatches()
		w.put("a", "2")
		w.remove("a")
		w.ok(maps.Delete(w.Context(), newMap("a", "")))
		release()
		w.expect(events, "add a=1", "delete a=1 Gone")
	})
}

func TestATransformCannotHideTheStartOfADeletion(t *testing.T) {
	inEachMode(t, func(w *world) {
		cm := newMap("a", "1")
		cm.Finalizers = []string{"example.com/f"}
		must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), cm, metav1.CreateOptions{}))
		q, runs := recordKeys()
		watch(w, filter{Transform: func(cm configMap) configMap {
			return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Labels: cm.Labels}}
		}}).AddEventHandler(handler.ObjectHandler(q.AddObject, handler.LabelsChanged))
		w.start(q)
		w.remove("a")
		w.expect(runs, "ns/a", "ns/a")
	})
}

func TestOwnerQueuesAClusterScopedOwnerWithNoNamespace(t *testing.T) {
	nodes := corev1.SchemeGroupVersion.WithResource("nodes")
	for name, c := range map[string]struct {
		owner schema.GroupVersionKind
		open  func(*world)
		want  []string
	}{
		"typed":       {nodes.GroupVersion().WithKind("Node"), func(w *world) { watch(w, informer.Filter[*corev1.Node]{}) }, []string{"/owner"}},
		"by plural":   {nodes.GroupVersion().WithKind("Node"), func(w *world) { informer.NewDynamic(w.client, nodes, dynamicFilter{}) }, []string{"/owner"}},
		"no informer": {nodes.GroupVersion().WithKind("Node"), func(*world) {}, []string{"ns/owner"}},
		"slow discovery": {widgets.GroupVersion().WithKind("Widget"), func(w *world) {
			w.installWithScope(true, "Cluster")
			w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
				if req.URL.Path == "/apis/example.com/v1" {
					time.Sleep(time.Second)
				}
				return send()
			})
			watch(w, informer.Filter[*Widget]{})
		}, []string{"/owner"}},
		"not served": {widgets.GroupVersion().WithKind("Widget"), func(w *world) { watch(w, informer.Filter[*Widget]{}, informer.Optional()) }, []string{"/owner", "ns/owner"}},
	} {
		t.Run(name, func(t *testing.T) {
			inOneMode(t, func(w *world) {
				child := newMap("child", "1")
				child.OwnerReferences = []metav1.OwnerReference{{APIVersion: c.owner.GroupVersion().String(), Kind: c.owner.Kind, Name: "owner", UID: "u"}}
				must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), child, metav1.CreateOptions{}))
				q, runs := recordKeys()
				watch(w, filter{}).AddEventHandler(handler.Owner(q, c.owner.GroupKind()))
				c.open(w)
				w.start(q)
				w.expectAnyOrder(runs, c.want...)
			})
		})
	}
}

func TestAStuckHandlerIsNamedInTheLogAndTheStatus(t *testing.T) {
	inOneMode(t, func(w *world) {
		maps, gate := watch(w, filter{}), make(chan struct{})
		maps.AddEventHandler(handler.ObjectHandler(func(configMap) { <-gate }))
		w.start()
		for _, name := range numbered("m", 5) {
			w.put(name, "1")
		}
		time.Sleep(time.Hour)
		s := w.client.Snapshot()[0]
		w.equal([]any{s.Backlog, s.HandlerTime}, []any{4, time.Hour})
		w.says(s.Handler, "informer/events_test.go:")
		w.says(w.log.text(), "a handler has not returned", s.Handler, "configmaps")

		close(gate)
		w.quiet()
		s = w.client.Snapshot()[0]
		w.equal([]any{s.Backlog, s.Handler, s.HandlerTime}, []any{0, "", time.Duration(0)})
	})
}

func TestAFaultThatStrikesEveryObjectIsLoggedSparingly(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		for _, name := range numbered("m", 200) {
			w.put(name, "1")
			w.putWidget(name, "{size: big}")
		}
		watch(w, filter{}).AddEventHandler(handler.ObjectHandler(func(configMap) { panic("boom") }))
		watch(w, informer.Filter[*Widget]{})
		w.start()
		log := w.log.text()
		w.equal([]int{strings.Count(log, "boom"), strings.Count(log, "Cannot decode")}, []int{20, 20})
		time.Sleep(time.Second)
		w.put("later", "1")
		w.quiet()
		w.says(w.log.text(), "suppressed=180")
		w.equal(len(w.TakePanics()), 201)
	})
}

func TestAHandlerThatIsAddedDuringCloseIsGivenNoMoreEvents(t *testing.T) {
	inOneMode(t, func(w *world) {
		for _, name := range numbered("m", 50) {
			w.put(name, "1")
		}
		watch(w, filter{})
		w.start()
		for range 300 {
			maps, gate := watch(w, filter{}), make(chan struct{})
			var calls journal
			var wg sync.WaitGroup
			wg.Go(func() {
				maps.AddEventHandler(handler.ObjectHandler(func(cm configMap) {
					calls.add("%s", cm.Name)
					<-gate
				}))
			})
			wg.Go(maps.Close)
			wg.Wait()
			synctest.Wait()
			calls.take() // One call may have begun before Close.
			close(gate)
			w.expect(&calls)
		}
	})
}

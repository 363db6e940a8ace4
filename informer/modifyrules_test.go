package informer_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/randomedit"
	"github.com/reconq/reconq/queue"
)

// widgetsAs returns a running informer that holds widgets in another Go type.
func widgetsAs[T informer.Object](w *world) *informer.Informer[T] {
	s := runtime.NewScheme()
	s.AddKnownTypeWithName(widgets.GroupVersion().WithKind("Widget"), reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T))
	w.reconnect(informer.WithScheme(s))
	w.install(true)
	all := watch(w, informer.Filter[T]{})
	w.start()
	return all
}

// storedWidget returns one member of the Widget a, as the server's JSON.
func (w *world) storedWidget(member string) string {
	live := must(w.dynamic.Resource(widgets).Namespace("ns").Get(w.Context(), "a", metav1.GetOptions{}))
	return string(must(json.Marshal(live.Object[member])))
}

// methods takes the requests so far, and returns their methods.
func (w *world) methods() string {
	var methods []string
	for _, request := range w.requests.take() {
		methods = append(methods, strings.Fields(request)[0])
	}
	return strings.Join(methods, " ")
}

func TestModifyAndUpdateStoreWhatACompleteTypeWould(t *testing.T) {
	t.Parallel()
	inOneMode(t, func(w *world) {
		all, refused := widgetsAs[*randomedit.Object](w), 0
		const seeds = 400
		for seed := range uint64(seeds) {
			c := randomedit.New(seed, reflect.TypeFor[randomedit.Spec]())
			w.putWidget("a", string(c.Stored))
			w.quiet()
			w.requests.take()
			obj := must(all.Get(key("a")))
			var err error
			if seed%2 == 0 {
				_, err = all.Modify(w.Context(), obj, func(obj *randomedit.Object) { c.Edit(&obj.Spec) })
			} else {
				c.Edit(&obj.Spec)
				_, err = all.Update(w.Context(), obj)
			}
			hasUnknown := strings.Contains(string(c.Stored), `"unknown"`)
			if err != nil && hasUnknown && strings.Contains(err.Error(), "Go type does not") {
				refused++
				continue
			}
			w.ok(err)
			w.ok(c.Check(json.RawMessage(w.storedWidget("spec"))))
			if methods := w.methods(); !hasUnknown && strings.Contains(methods, "GET") {
				w.Errorf("seed %d took the requests %s", seed, methods)
			}
		}
		w.Logf("%d of %d edits were refused", refused, seeds)
		w.equal(refused < seeds/3, true)
	})
}

func TestAnEditOfTheArgumentIsNotSentAndHidesNoChange(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "1")
		maps := watch(w, filter{})
		w.start()
		cm := must(maps.Get(key("a")))
		cm.Data["v"], cm.Data["scribbled"] = "2", "x"
		w.equal(must(maps.Modify(w.Context(), cm, func(cm configMap) { cm.Data["v"] = "2" })).Data, map[string]string{"v": "2"})
	})
}

func TestUpdateKeepsFieldsThatTheGoTypeLacks(t *testing.T) {
	for _, cached := range []bool{true, false} {
		inOneMode(t, func(w *world) {
			w.install(true)
			w.putWidget("a", "{size: 1, backup: {daily: true}}")
			all := watch(w, informer.Filter[*Widget]{})
			if cached {
				w.start()
			}
			x := must(all.GetLive(w.Context(), key("a")))
			x.Spec.Size = 2
			must(all.Update(w.Context(), x))
			w.equal(w.storedWidget("spec"), `{"backup":{"daily":true},"size":2}`)
			w.conflict(errorOf(all.Update(w.Context(), x)))
		})
	}
}

// A newer server's protobuf has fields that our k8s.io/api does not.
func TestUpdateReadsFirstIfProtobufHadAnUnknownField(t *testing.T) {
	for unknown, want := range map[string]string{"": "PUT", "\xf8\x06\x01": "GET PUT"} {
		inOneMode(t, func(w *world) {
			maps := watch(w, filter{})
			w.start()
			w.HoldWatches()
			stored := w.put("a", "1")
			w.answer(func(req *http.Request) bool { return req.Method == http.MethodPost }, func(*http.Request) (*http.Response, error) {
				envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{Kind: "ConfigMap"}, Raw: append(must(stored.Marshal()), unknown...)}
				return respond(http.StatusCreated, runtime.ContentTypeProtobuf, strings.NewReader("k8s\x00"+string(must(envelope.Marshal()))))
			})
			cm := must(maps.Create(w.Context(), newMap("a", "1")))
			w.requests.take()
			must(maps.Update(w.Context(), cm))
			w.equal(w.methods(), want)
		})
	}
}

// A Gadget is a Widget in a Go type with other habits.
type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Hosts []struct {
			Host string `json:"host"`
		} `json:"hosts,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Ready      int                `json:"ready"`
		Phase      string             `json:"phase,omitempty"`
		Conditions []metav1.Condition `json:"conditions,omitempty"`
		Counts     map[string]int     `json:"counts,omitempty"`
	} `json:"status,omitzero"`

	private int
}

func (g *Gadget) DeepCopyObject() runtime.Object {
	c := *g
	g.DeepCopyInto(&c.ObjectMeta)
	c.Spec.Hosts, c.Status.Conditions, c.Status.Counts = slices.Clone(g.Spec.Hosts), slices.Clone(g.Status.Conditions), maps.Clone(g.Status.Counts)
	return &c
}

func setPhase(phase string) func(*Gadget) { return func(g *Gadget) { g.Status.Phase = phase } }

func TestAFirstStatusIsStoredWithItsZeros(t *testing.T) {
	for phase, want := range map[string]string{"": `{"ready":0}`, "New": `{"phase":"New","ready":0}`} {
		inEachMode(t, func(w *world) {
			all := widgetsAs[*Gadget](w)
			w.putWidget("a", "{}")
			w.quiet()
			g := must(all.ModifyStatus(w.Context(), must(all.Get(key("a"))), func(g *Gadget) { g.Status.Phase, g.private = phase, 1 }))
			w.equal(w.storedWidget("status"), want)
			w.requests.take()
			must(all.ModifyStatus(w.Context(), g, setPhase(phase)))
			w.equal(w.methods(), "")
		})
	}
}

func TestModifyingOneConditionOfACachedObjectIsOneRequest(t *testing.T) {
	inEachMode(t, func(w *world) {
		all, pods := widgetsAs[*Gadget](w), watch(w, informer.Filter[*corev1.Pod]{})
		w.quiet()
		g, pod := must(all.Create(w.Context(), &Gadget{ObjectMeta: newMap("a", "").ObjectMeta})), must(pods.Create(w.Context(), &corev1.Pod{ObjectMeta: newMap("a", "").ObjectMeta}))
		w.requests.take()
		for _, reason := range []string{"First", "Second"} {
			g = must(all.ModifyStatus(w.Context(), g, func(g *Gadget) { g.Status.Conditions = []metav1.Condition{{Type: "Ready", Reason: reason}} }))
			pod = must(pods.ModifyStatus(w.Context(), pod, func(p *corev1.Pod) { p.Status.Conditions = []corev1.PodCondition{{Type: "Ready", Reason: reason}} }))
		}
		w.equal(w.methods(), "PATCH PATCH PATCH PATCH")
	})
}

func TestAChangeThatOnlyAnOverwrittenObjectAlreadyHasIsAConflict(t *testing.T) {
	for _, cached := range []bool{true, false} {
		inOneMode(t, func(w *world) {
			all := widgetsAs[*Gadget](w)
			if !cached {
				all.Close()
			}
			ctx := w.Context()
			g := must(all.ModifyStatus(ctx, must(all.Create(ctx, &Gadget{ObjectMeta: newMap("a", "").ObjectMeta})), setPhase("Ready")))
			must(all.ModifyStatus(ctx, g, setPhase("Upgrading")))
			w.conflict(errorOf(all.ModifyStatus(ctx, g, setPhase("Ready"))))
			must(all.Modify(ctx, g, func(*Gadget) {}))
			w.equal(must(all.ModifyStatus(ctx, g, setPhase("Ready"), informer.OnLatest())).Status.Phase, "Ready")
			w.says(w.storedWidget("status"), "Ready")
		})
	}
}

func TestAReplacedItemDoesNotInheritUnknownFields(t *testing.T) {
	inOneMode(t, func(w *world) {
		all := widgetsAs[*Gadget](w)
		w.putWidget("a", "{hosts: [{host: old, credentials: x}]}")
		w.quiet()
		w.says(errorOf(all.Modify(w.Context(), must(all.Get(key("a"))), func(g *Gadget) { g.Spec.Hosts[0].Host = "new" })), "spec.hosts[0] has fields")
	})
}

func TestANullInAnotherItemIsKept(t *testing.T) {
	inOneMode(t, func(w *world) {
		all := widgetsAs[*Widget](w)
		w.putWidget("a", "{parts: [{name: p, extra: null}]}")
		w.quiet()
		must(all.Modify(w.Context(), must(all.Get(key("a"))), func(x *Widget) { x.Spec.Parts = append(x.Spec.Parts, Part{Name: "q"}) }))
		w.says(w.storedWidget("spec"), `[{"extra":null,"name":"p"},{"name":"q"}]`)
	})
}

func TestAnUnstructuredMayHoldAnyValueThatEncodes(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		writer := informer.NewDynamicWriter(w.client, widgets)
		u := parse("{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: ns, name: a}}")
		u.Object["spec"] = map[string]any{"size": 1, "tags": map[string]string{"old": "x"}}
		u = must(writer.Create(w.Context(), u))
		u.Object["scribbled"] = 1
		must(writer.Modify(w.Context(), u, func(u *unstructured.Unstructured) {
			u.Object["spec"].(map[string]any)["tags"] = map[string]string{"new": "y"}
		}))
		w.equal(w.storedWidget("spec"), `{"size":1,"tags":{"new":"y"}}`)
	})
}

func TestAChangeThatTheServerWouldDropIsAnError(t *testing.T) {
	inOneMode(t, func(w *world) {
		all, ctx := widgetsAs[*Widget](w), w.Context()
		x := must(all.Create(ctx, &Widget{ObjectMeta: newMap("a", "").ObjectMeta}))
		w.TakeWrites()
		w.says(errorOf(all.Modify(ctx, x, func(x *Widget) { x.Spec.Size, x.Status.Note = 1, "n" })), "use ModifyStatus")
		w.says(errorOf(all.ModifyStatus(ctx, x, func(x *Widget) { x.Spec.Size = 1 })), "to the spec")
		w.says(errorOf(all.ModifyStatus(ctx, x, func(x *Widget) { x.Labels = map[string]string{"k": "v"} })), "to the metadata")
		w.equal(len(w.TakeWrites()), 0)

		deployments := informer.NewWriter[*appsv1.Deployment](w.client)
		d := must(deployments.Create(ctx, &appsv1.Deployment{ObjectMeta: newMap("a", "", "k=a").ObjectMeta}))
		d = must(deployments.ModifyStatus(ctx, d, func(d *appsv1.Deployment) { d.Annotations = map[string]string{"k": "v"} }))
		w.says(errorOf(deployments.ModifyStatus(ctx, d, func(d *appsv1.Deployment) { d.Labels["k"] = "b" })), "dropped the change to metadata.labels.k")
	})
}

func TestOnLatestSavesAnObjectThatChangesFasterThanARun(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.put("a", "0")
		maps := watch(w, filter{})
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
			cm := must(maps.Get(k))
			time.Sleep(150 * time.Millisecond)
			return errorOf(maps.Modify(ctx, cm, func(cm configMap) { cm.Labels = map[string]string{"saved": "yes"} }, informer.OnLatest()))
		}))
		maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
		w.launch(q)
		time.Sleep(100 * time.Millisecond)
		w.HoldWatches()
		w.put("a", "1")
		time.Sleep(100 * time.Millisecond)
		cm := must(maps.GetLive(w.Context(), key("a")))
		w.equal([]string{cm.Data["v"], cm.Labels["saved"]}, []string{"1", "yes"})
	})
}

func TestOnLatestGivesUpAndNeverMovesToAnotherObject(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		old, calls := w.put("a", "0"), 0
		w.conflict(errorOf(maps.Modify(w.Context(), old, func(cm configMap) {
			calls++
			cm.Data["v"] = "ours"
			w.put("a", fmt.Sprint(calls))
		}, informer.OnLatest())))
		w.equal(calls, 6)

		w.remove("a")
		w.put("a", "newcomer")
		w.conflict(errorOf(maps.Modify(w.Context(), old, setValue("ours"), informer.OnLatest())))
		w.equal(show(maps.GetLive(w.Context(), key("a"))), "a=newcomer")
	})
}

// BenchmarkModify times the client's share of a write to a cached object. The server only
// answers with what it answered before, so that its own costs do not count.
func BenchmarkModify(b *testing.B) {
	edits := map[string]func(*Gadget){
		"one condition": func(g *Gadget) { g.Status.Conditions[0].Reason = "Changed" },
		"every condition": func(g *Gadget) {
			for i := range g.Status.Conditions {
				g.Status.Conditions[i].Reason = "Changed"
			}
		},
		"half the map": func(g *Gadget) { maps.DeleteFunc(g.Status.Counts, func(_ string, n int) bool { return n%2 == 0 }) },
	}
	for _, name := range slices.Sorted(maps.Keys(edits)) {
		for _, unknown := range []bool{false, true} {
			for _, size := range []int{100, 1000} {
				b.Run(fmt.Sprintf("%s/unknown fields %v/%d", name, unknown, size), func(b *testing.B) { benchmarkModify(b, size, unknown, edits[name]) })
			}
		}
	}
}

func benchmarkModify(b *testing.B, size int, unknown bool, edit func(*Gadget)) {
	kind, s := widgets.GroupVersion().WithKind("Gadget"), runtime.NewScheme()
	s.AddKnownTypeWithName(kind, new(Gadget))
	conditions, counts := []any{}, map[string]any{}
	for n, name := range numbered("c", size) {
		condition := map[string]any{"type": name, "status": "True", "reason": "Fine"}
		if unknown {
			condition["extra"] = name
		}
		conditions, counts[name] = append(conditions, condition), int64(n)
	}
	stored := parse("{apiVersion: example.com/v1, kind: Gadget, metadata: {namespace: ns, name: a}}")
	stored.Object["status"] = map[string]any{"conditions": conditions, "counts": counts}
	cluster := informertest.NewCluster(b, informertest.WithResource(informertest.Resource{Kind: kind, Status: true}), informertest.WithObjects(stored))

	var reply []byte
	requests, cfg := 0, cluster.Config()
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if !strings.Contains(req.URL.Path, "/a/") && !strings.HasSuffix(req.URL.Path, "/a") {
				return next.RoundTrip(req)
			}
			requests++
			return jsonText(string(reply))(req)
		})
	})
	client := must(informer.NewClient(cfg, informer.WithScheme(s)))
	all := informer.New[*Gadget](client)
	cluster.Run(client)
	cluster.Settle()
	g := must(all.Get(key("a")))
	stored.SetUID(g.UID)
	stored.SetResourceVersion(g.ResourceVersion)
	reply = must(json.Marshal(stored))
	for b.Loop() {
		must(all.ModifyStatus(b.Context(), g, edit))
	}
	b.ReportMetric(float64(requests)/float64(b.N), "requests/op")
}

func TestModifyWithNoCacheSendsNoZeroThatWasSetOutsideIt(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		w.putWidget("a", "{size: 7}")
		writer := informer.NewWriter[*Widget](w.client)
		obj := must(writer.GetLive(w.Context(), key("a")))
		obj.Spec.Size = 0
		w.equal(show(writer.Modify(w.Context(), obj, func(x *Widget) { x.Spec.Parts = []Part{{Name: "p"}} })), "a=7")
	})
}

func TestModifyStatusWithNoCacheStoresAnEmptyStatusOnce(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		w.putWidget("a", "{size: 7}")
		writer := informer.NewWriter[*Widget](w.client)
		obj := must(writer.GetLive(w.Context(), key("a")))
		for range 3 {
			obj = must(writer.ModifyStatus(w.Context(), obj, func(*Widget) {}))
		}
		w.equal(strings.Count(w.requests.text(), http.MethodPatch), 1)
	})
}

func TestModifyThatStoresANullOverwritesNobody(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		w.putWidget("a", "{size: 7}")
		writer := informer.NewDynamicWriter(w.client, widgets)
		obj := must(writer.GetLive(w.Context(), key("a")))
		obj.SetResourceVersion("")
		w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
			if req.Method == http.MethodPatch {
				w.putWidget("a", "{size: 8}")
			}
			return send()
		})
		_, err := writer.Modify(w.Context(), obj, func(u *unstructured.Unstructured) { u.Object["spec"].(map[string]any)["due"] = nil })
		w.equal(apierrors.IsConflict(err), true)
	})
}

func TestModifyIsGivenTheManagedFieldsThatItsArgumentHas(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1")
		watch(w, filter{})
		maps := watch(w, filter{}, informer.KeepManagedFields())
		w.start()
		must(maps.Modify(w.Context(), must(maps.Get(key("a"))), func(cm configMap) { w.equal(len(cm.ManagedFields), 1) }))
	})
}

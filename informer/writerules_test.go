package informer_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

func isWrite(req *http.Request) bool { return req.Method != http.MethodGet }

// setPatches set a ConfigMap's value.
func setPatches(value string) map[types.PatchType][]byte {
	object := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"v":%q}}`, value)
	return map[types.PatchType][]byte{
		types.MergePatchType: object, types.StrategicMergePatchType: object, types.ApplyPatchType: object,
		types.JSONPatchType: fmt.Appendf(nil, `[{"op":"add","path":"/data/v","value":%q}]`, value),
	}
}

func patchOptions(pt types.PatchType) []informer.WriteOption {
	if pt == types.ApplyPatchType {
		return []informer.WriteOption{informer.FieldManager("me"), informer.Force()}
	}
	return nil
}

func TestPatchSparesAnObjectThatHasTakenTheName(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		old := w.put("a", "1")
		w.remove("a")
		w.put("a", "newcomer")
		for pt, patch := range setPatches("patched") {
			w.conflict(errorOf(maps.Patch(w.Context(), old, pt, patch, patchOptions(pt)...)))
		}
		old.ResourceVersion = ""
		w.conflict(errorOf(maps.Modify(w.Context(), old, setValue("modified"))))
		w.equal(show(maps.GetLive(w.Context(), key("a"))), "a=newcomer")
	})
}

func TestAPatchOfACustomStatusIsUnconditionalButSparesANewcomer(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		writer := informer.NewWriter[*Widget](w.client)
		w.putWidget("a", "{size: 1}")
		old := must(writer.GetLive(w.Context(), key("a")))
		patch := func() error {
			return errorOf(writer.Patch(w.Context(), old, types.MergePatchType, []byte(`{"status":{"note":"n"}}`), informer.Subresource("status")))
		}
		w.putWidget("a", "{size: 2}")
		w.ok(patch())
		w.ok(writer.Delete(w.Context(), old))
		w.putWidget("a", "{size: 3}")
		w.conflict(patch())
		w.equal(w.storedWidget("status"), "null")
	})
}

func TestApplyRefusesAnObjectThatMayHaveBeenTrimmed(t *testing.T) {
	inOneMode(t, func(w *world) {
		trimmed := informer.NewDynamic(w.client, configMaps, dynamicFilter{Transform: func(u *unstructured.Unstructured) *unstructured.Unstructured {
			delete(u.Object, "data")
			return u
		}})
		w.start()
		must(trimmed.Apply(w.Context(), parse("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: a}, data: {v: x}}"), "me"))
		u := must(trimmed.Get(key("a")))
		u.SetLabels(map[string]string{"k": "x"})
		w.says(errorOf(trimmed.Apply(w.Context(), u, "me")), "may be trimmed")
	})
}

func TestAFieldThatTheServerDoesNotKnowMayOnlyBeEmpty(t *testing.T) {
	inOneMode(t, func(w *world) {
		writer, ctx := informer.NewDynamicWriter(w.client, configMaps), w.Context()
		withExtra := func(name, value string) *unstructured.Unstructured {
			return parse("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: %s}, extra: %s}", name, value)
		}
		w.says(errorOf(writer.Create(ctx, withExtra("a", "{k: v}"))), "would drop extra", "AllowUnknown")
		u := must(writer.Create(ctx, withExtra("a", "{k: v}"), informer.AllowUnknown()))
		must(writer.Create(ctx, withExtra("b", "{}")))
		must(writer.Create(ctx, withExtra("c", "null")))

		set := func(u *unstructured.Unstructured) { u.Object["extra"] = "x" }
		w.says(errorOf(writer.Modify(ctx, u, set)), "would drop extra")
		w.says(errorOf(writer.Patch(ctx, u, types.JSONPatchType, []byte(`[{"op":"add","path":"/extra","value":1}]`))), "would drop extra")
		must(writer.Patch(ctx, u, types.JSONPatchType, []byte(`[{"op":"add","path":"/extra","value":{}}]`)))
		set(u)
		w.says(errorOf(writer.Update(ctx, u)), "would drop extra")
		w.says(errorOf(writer.Apply(ctx, withExtra("a", "1"), "me", informer.AllowUnknown())), "extra", "not declared")
	})
}

func TestIfUnchangedNeedsAVersionUnlessTheServerHasNone(t *testing.T) {
	for _, cached := range []bool{true, false} {
		for _, onFake := range []bool{true, false} {
			inOneMode(t, func(w *world) {
				if onFake {
					clientset := fake.NewClientset()
					w.Cluster, w.kube = informertest.FromFake(w.T, clientset), clientset
					w.client = w.Client()
				}
				w.put("a", "1")
				maps := watch(w, filter{})
				if cached {
					w.start()
				}
				ctx, byName := w.Context(), newMap("a", "2")
				for _, err := range []error{
					errorOf(maps.Patch(ctx, byName, types.MergePatchType, []byte("{}"), informer.IfUnchanged())),
					errorOf(maps.Modify(ctx, byName, setValue("3"), informer.IfUnchanged())),
					errorOf(maps.Update(ctx, byName, informer.IfUnchanged())),
					maps.Delete(ctx, byName, informer.IfUnchanged()),
				} {
					if onFake {
						w.ok(err)
					} else {
						w.says(err, "IfUnchanged needs an object with a resourceVersion")
					}
				}
			})
		}
	}
}

func TestDeletingAJobDeletesItsPodsUnlessItIsMarkedToOrphanThem(t *testing.T) {
	for _, finalizers := range [][]string{nil, {metav1.FinalizerOrphanDependents}} {
		for _, byName := range []bool{false, true} {
			inOneMode(t, func(w *world) {
				jobs, pods := informer.NewWriter[*batchv1.Job](w.client), informer.NewWriter[*corev1.Pod](w.client)
				job := must(jobs.Create(w.Context(), &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a", Finalizers: finalizers}}))
				owners := []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
				must(pods.Create(w.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "a", OwnerReferences: owners}}))
				if byName {
					job = &batchv1.Job{ObjectMeta: newMap("a", "").ObjectMeta}
				}
				w.ok(jobs.Delete(w.Context(), job))
				w.equal(must(pods.GetLive(w.Context(), key("a"))) == nil, finalizers == nil)
			})
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAnAnswerThatIsNotTheObjectIsAnError(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		cm := must(maps.Create(w.Context(), newMap("a", "1")))
		always := func(*http.Request) bool { return true }
		w.answer(always, jsonText(`{"kind":"Status","status":"Failure","code":503,"reason":"ServiceUnavailable"}`))
		for _, err := range []error{maps.Delete(w.Context(), cm), errorOf(maps.GetLive(w.Context(), key("a"))), errorOf(maps.Create(w.Context(), cm))} {
			w.equal(apierrors.IsServiceUnavailable(err), true)
		}
		w.answer(always, jsonText(`{"kind":"Status","status":"Success"}`))
		w.says(errorOf(maps.GetLive(w.Context(), key("a"))), "is a Status, not a ConfigMap")
		w.answer(always, func(*http.Request) (*http.Response, error) {
			return respond(http.StatusOK, "application/json", io.LimitReader(endless{}, 70<<20))
		})
		w.says(errorOf(maps.GetLive(w.Context(), key("a"))), "over 64 MiB")
	})
}

func TestAWriteThatIsNeverAnsweredFailsInTime(t *testing.T) {
	for _, silent := range []func(*http.Request) (*http.Response, error){neverAnswer, staySilent} {
		withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
			w.answer(isWrite, silent)
			start := time.Now()
			w.says(errorOf(maps.Modify(w.Context(), w.put("a", "1"), setValue("2"))), "silent for 2m")
			w.equal(time.Since(start), 2*time.Minute)
		})
	}
}

func TestOnlyAWriteThatCannotHaveLandedIsSentAgain(t *testing.T) {
	for code, wantErr := range map[int]bool{http.StatusGatewayTimeout: true, http.StatusTooManyRequests: false} {
		withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
			w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
				if !isWrite(req) {
					return send()
				}
				w.setIntercept(nil)
				if code == http.StatusGatewayTimeout {
					must(send()).Body.Close()
				}
				resp, err := plainText(code, "later")(req)
				resp.Header.Set("Retry-After", "1")
				return resp, err
			})
			_, err := maps.Create(w.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", GenerateName: "a-"}})
			w.equal([]any{err != nil, len(must(w.kube.CoreV1().ConfigMaps("ns").List(w.Context(), metav1.ListOptions{})).Items)}, []any{wantErr, 1})
		})
	}
}

func TestAWriteShowsInEveryCacheThatItsReplyCanFill(t *testing.T) {
	inEachMode(t, func(w *world) {
		w.put("a", "1", "k=old")
		typed, dynamic := watch(w, filter{}), informer.NewDynamic(w.client, configMaps, dynamicFilter{})
		metadata := informer.NewMetadata(w.client, configMaps, informer.Filter[*metav1.PartialObjectMetadata]{})
		w.start()
		release := w.HoldWatches()
		check := func(want string) {
			w.Helper()
			label := func(obj informer.Object, _ error) string { return obj.GetLabels()["k"] }
			w.equal(fmt.Sprint(label(typed.Get(key("a"))), " ", label(dynamic.Get(key("a"))), " ", label(metadata.Get(key("a")))), want)
		}
		relabel := func(value string) []byte { return fmt.Appendf(nil, `{"metadata":{"labels":{"k":%q}}}`, value) }
		u := must(dynamic.Patch(w.Context(), must(dynamic.Get(key("a"))), types.MergePatchType, relabel("json")))
		check("json json json")
		must(typed.Patch(w.Context(), must(typed.Get(key("a"))), types.MergePatchType, relabel("proto")))
		check("proto json proto")
		must(metadata.Patch(w.Context(), must(metadata.Get(key("a"))), types.MergePatchType, relabel("meta")))
		check("proto json meta")
		w.equal(show(typed.Get(key("a"))), "a=1")

		w.ok(dynamic.Delete(w.Context(), u))
		for range 2 {
			w.equal([]int{len(must(typed.List("", nil))), len(must(dynamic.List("", nil))), len(must(metadata.List("", nil)))}, []int{0, 0, 0})
			release()
			w.quiet()
		}
	})
}

func TestRecordingAFailureByAnyVerbLeavesTheBackoffAlone(t *testing.T) {
	type write func(context.Context, *informer.Informer[configMap], configMap, string) error
	writes := map[string]write{
		"Apply": func(ctx context.Context, maps *informer.Informer[configMap], _ configMap, value string) error {
			return errorOf(maps.Apply(ctx, applycorev1.ConfigMap("a", "ns").WithData(map[string]string{"v": value}), "me", informer.Force()))
		},
		"conditional Apply": func(ctx context.Context, maps *informer.Informer[configMap], cm configMap, value string) error {
			config := applycorev1.ConfigMap("a", "ns").WithResourceVersion(cm.ResourceVersion).WithData(map[string]string{"v": value})
			return errorOf(maps.Apply(ctx, config, "me", informer.Force()))
		},
		"conditional Patch": func(ctx context.Context, maps *informer.Informer[configMap], cm configMap, value string) error {
			return errorOf(maps.Patch(ctx, cm, types.MergePatchType, setPatches(value)[types.MergePatchType], informer.IfUnchanged()))
		},
		"unconditional Update": func(ctx context.Context, maps *informer.Informer[configMap], _ configMap, value string) error {
			return errorOf(maps.Update(ctx, newMap("a", value)))
		},
	}
	for pt := range setPatches("") {
		writes[string(pt)] = func(ctx context.Context, maps *informer.Informer[configMap], cm configMap, value string) error {
			return errorOf(maps.Patch(ctx, cm, pt, setPatches(value)[pt], patchOptions(pt)...))
		}
	}
	for name, write := range writes {
		t.Run(name, func(t *testing.T) {
			inOneMode(t, func(w *world) {
				w.put("a", "0")
				maps, runs := watch(w, filter{}), new(journal)
				q := queue.New("q", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
					time.Sleep(20 * time.Millisecond)
					runs.add("%v", write(ctx, maps, must(maps.Get(k)), time.Now().String()))
					return errors.New("still failing")
				}))
				maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
				w.launch(q)
				time.Sleep(time.Minute)
				w.equal(runs.text(), strings.TrimSpace(strings.Repeat("<nil>\n", 14)))
			})
		})
	}
}

func TestAnUnconditionalWriteDoesNotHideAStrangersChange(t *testing.T) {
	for name, patch := range map[string]string{"beside it": `{"data":{"error":"bad"}}`, "that changes nothing": `{}`} {
		t.Run(name, func(t *testing.T) {
			inEachMode(t, func(w *world) {
				w.put("a", "bad")
				maps, runs := watch(w, filter{}), new(journal)
				q := queue.New("q", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
					cm := must(maps.Get(k))
					runs.add("%s", cm.Data["v"])
					if cm.Data["v"] == "bad" {
						w.HoldWatches()
						w.put("a", "good")
						must(maps.Patch(ctx, cm, types.MergePatchType, []byte(patch)))
					}
					return queue.Permanent(errors.New("failure"))
				}))
				maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
				w.launch(q)
				w.expect(runs, "bad", "good")
			})
		})
	}
}

func TestAClusterScopedCacheIgnoresAKeysNamespace(t *testing.T) {
	inOneMode(t, func(w *world) {
		nodes := watch(w, informer.Filter[*corev1.Node]{})
		runs := w.follow(func(ctx context.Context) string {
			return fmt.Sprint(must(nodes.Fetch(ctx, key("a"))) != nil, len(must(nodes.FetchList(ctx, "ns", nil))))
		})
		must(nodes.Create(w.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}))
		w.expect(runs, "[false 0]", "[true 1]")
	})
}

func TestANilArgumentPanicsWhenItIsPassedAndIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "")
		maps, cm := watch(w, filter{}), newMap("a", "1")
		q, _ := recordKeys()
		for want, call := range map[string]func(){
			"Client is nil":                   func() { informer.New[configMap](nil) },
			"informer: Option 2 is nil":       func() { watch(w, filter{}, informer.Optional(), nil) },
			"ClientOption 1 is nil":           func() { w.reconnect(nil) },
			"WriteOption 1 is nil":            func() { _ = maps.Delete(w.Context(), cm, nil) },
			"ModifyStatus need a function":    func() { _, _ = maps.Modify(w.Context(), cm, nil) },
			"NewIndex needs":                  func() { informer.NewIndex(nil, byValue) },
			"ObjectHandler needs a function":  func() { handler.ObjectHandler[configMap](nil) },
			"Events needs a function":         func() { handler.Events[configMap](nil) },
			"predicate 1 of ObjectHandler":    func() { handler.ObjectHandler(q.AddObject, nil) },
			"Map needs a queue":               func() { handler.Map(nil, byValue) },
			"Owner needs a queue":             func() { handler.Owner(nil, schema.GroupKind{Kind: "Node"}) },
			"Filtered needs a function and a": func() { handler.Filtered(func(configMap) bool { return true }, nil) },
		} {
			func() {
				defer func() { w.says(recover(), want) }()
				call()
			}()
		}
	})
}

func TestExplicitZeroForAFieldThatTheServerLacksIsAnError(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		w.putWidget("a", "{parts: [{name: p}]}")
		w.answer(func(r *http.Request) bool { return r.URL.Query().Get("fieldValidation") == "Strict" }, func(*http.Request) (*http.Response, error) {
			return respond(400, "application/json", strings.NewReader(
				`{"kind":"Status","apiVersion":"v1","status":"Failure","code":400,"message":"strict decoding error: unknown field \"spec.parts[0].x\""}`))
		})
		writer := informer.NewDynamicWriter(w.client, widgets)
		obj := must(writer.GetLive(w.Context(), key("a")))
		add := func(value string) error {
			return errorOf(writer.Patch(w.Context(), obj, types.JSONPatchType, fmt.Appendf(nil, `[{"op":"add","path":"/spec/parts/0/x","value":%s}]`, value)))
		}
		for _, value := range []string{`0`, `false`, `{"replicas":0}`} {
			w.says(add(value), "would drop spec.parts[0].x")
		}
		w.ok(add(`{}`))
	})
}

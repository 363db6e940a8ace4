package informer_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

var deploymentResource = appsv1.SchemeGroupVersion.WithResource("deployments")

func TestAWriteThatLiesWhollyAcrossTheStatusIsRefusedUnsent(t *testing.T) {
	for _, cached := range []bool{true, false} {
		inOneMode(t, func(w *world) {
			d, ctx := w.putDeployment(), w.Context()
			all, generic := watch(w, informer.Filter[*appsv1.Deployment]{}), informer.NewDynamicWriter(w.client, deploymentResource)
			if cached {
				w.start()
			}
			status, spec, both := d.DeepCopy(), d.DeepCopy(), d.DeepCopy()
			status.Status.Replicas, spec.Spec.Paused = 1, true
			both.Status, both.Spec = status.Status, spec.Spec
			u := must(generic.GetLive(ctx, key("web")))
			w.ok(unstructured.SetNestedField(u.Object, int64(1), "status", "replicas"))
			w.TakeWrites()

			for _, err := range []error{
				errorOf(all.Update(ctx, status)),
				errorOf(generic.Update(ctx, u)),
				errorOf(all.Patch(ctx, d, types.MergePatchType, []byte(`{"status": {"replicas": 1}}`))),
				errorOf(all.Patch(ctx, d, types.JSONPatchType, []byte(`[{"op": "test", "path": "/spec/replicas", "value": 2}, {"op": "add", "path": "/status/replicas", "value": 1}]`))),
				errorOf(all.Apply(ctx, appsv1ac.Deployment("web", "ns").WithStatus(appsv1ac.DeploymentStatus().WithReplicas(1)), "me")),
			} {
				w.says(err, "would drop the change to the status")
			}
			w.says(errorOf(all.UpdateStatus(ctx, spec)), "would drop the change to the spec")
			w.says(errorOf(all.Patch(ctx, d, types.MergePatchType, []byte(`{"spec": {"paused": true}}`), informer.Subresource("status"))), "to the spec")
			w.equal(len(w.TakeWrites()), 0)

			// An object that was edited on both sides is often sent to both.
			both.ResourceVersion = must(all.Update(ctx, both)).ResourceVersion
			w.says(errorOf(all.Update(ctx, both)), "to the status") // as in the next run of a reconciler that forgets the status
			stored := must(all.UpdateStatus(ctx, both))
			w.equal([]any{stored.Spec.Paused, stored.Status.Replicas}, []any{true, int32(1)})
			fresh := &appsv1.Deployment{ObjectMeta: newMap("web", "").ObjectMeta, Spec: stored.Spec}
			w.ok(errorOf(all.Update(ctx, fresh)))
		})
	}
}

func TestOneObjectOrPatchMayBeSentToBothSidesOfTheStatus(t *testing.T) {
	inOneMode(t, func(w *world) {
		d, all, ctx := w.putDeployment(), informer.NewWriter[*appsv1.Deployment](w.client), w.Context()
		fresh := &appsv1.Deployment{ObjectMeta: newMap("new", "").ObjectMeta, Spec: d.Spec, Status: appsv1.DeploymentStatus{Replicas: 1}}
		must(all.Create(ctx, fresh))
		w.equal(must(all.UpdateStatus(ctx, fresh)).Status.Replicas, int32(1))

		config := appsv1ac.Deployment("web", "ns").WithSpec(appsv1ac.DeploymentSpec().WithPaused(true)).WithStatus(appsv1ac.DeploymentStatus().WithReplicas(1))
		patch := []byte(`{"spec": {"minReadySeconds": 2}, "status": {"readyReplicas": 1}}`)
		for _, side := range [][]informer.WriteOption{nil, {informer.Subresource("status")}} {
			must(all.Apply(ctx, config, "me", side...))
			d = must(all.Patch(ctx, d, types.MergePatchType, patch, side...))
		}
		w.equal([]any{d.Spec.Paused, d.Spec.MinReadySeconds, d.Status}, []any{true, int32(2), appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1}})
	})
}

// A Timer is a Widget whose zero status is not empty in JSON.
type Timer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Took metav1.Duration `json:"took"`
	} `json:"status"`
}

func (t *Timer) DeepCopyObject() runtime.Object {
	return &Timer{TypeMeta: t.TypeMeta, ObjectMeta: *t.DeepCopy(), Status: t.Status}
}

func TestAZeroStatusIsNoEditWhateverItsJSON(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		s := runtime.NewScheme()
		s.AddKnownTypeWithName(widgets.GroupVersion().WithKind("Widget"), new(Timer))
		w.reconnect(informer.WithScheme(s))
		all, ctx := informer.NewWriter[*Timer](w.client), w.Context()
		timer := must(all.Create(ctx, &Timer{ObjectMeta: newMap("a", "").ObjectMeta}))
		timer = must(all.ModifyStatus(ctx, timer, func(timer *Timer) { timer.Status.Took.Duration = time.Second }))
		w.equal(must(all.Update(ctx, &Timer{ObjectMeta: timer.ObjectMeta})).Status, timer.Status)
	})
}

func TestAModifyThatEditsTheOuterObjectIsAnError(t *testing.T) {
	withWriter(t, func(w *world, maps *informer.Writer[configMap]) {
		cm := w.put("a", "1")
		w.says(errorOf(maps.Modify(w.Context(), cm, func(configMap) { cm.Data["v"] = "2" })), "change the function's own argument")
	})
}

// Quantity.String keeps its result in a private field.
func TestAModifyMayPrintAQuantityOfTheOuterObject(t *testing.T) {
	inOneMode(t, func(w *world) {
		d := w.putDeployment()
		d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "v"}}
		d.Spec.Template.Spec.Volumes[0].EmptyDir = &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse("8Gi"))}
		all := informer.NewWriter[*appsv1.Deployment](w.client)
		d = must(all.Update(w.Context(), d))
		stored, err := all.Modify(w.Context(), d, func(changed *appsv1.Deployment) {
			changed.Annotations = map[string]string{"size": d.Spec.Template.Spec.Volumes[0].EmptyDir.SizeLimit.String()}
		})
		w.ok(err)
		w.equal(stored.Annotations["size"], "8Gi")
	})
}

func TestAnApplyOfAnEmptySpecBesideAStatusCreatesTheObject(t *testing.T) {
	inOneMode(t, func(w *world) {
		exported := parse(`{apiVersion: v1, kind: Namespace, metadata: {name: new}, spec: {}, status: {phase: Active}}`)
		w.ok(errorOf(informer.NewWriter[*corev1.Namespace](w.client).Apply(w.Context(), exported, "me")))
	})
}

// A Lamp is a Widget whose CRD makes true the default of each "on".
type Lamp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		On    bool   `json:"on,omitempty"`
		Size  int    `json:"size,omitempty"`
		Bulbs []Bulb `json:"bulbs,omitempty"`
	} `json:"spec"`
}

type Bulb struct {
	On    bool `json:"on,omitempty"`
	Watts int  `json:"watts,omitempty"`
}

func (l *Lamp) DeepCopyObject() runtime.Object {
	c := *l
	l.DeepCopyInto(&c.ObjectMeta)
	c.Spec.Bulbs = slices.Clone(l.Spec.Bulbs)
	return &c
}

// installLamps installs the CRD, and returns the option that registers the Go type.
func (w *world) installLamps() informer.ClientOption {
	const on = `"on": {type: boolean, default: true}`
	w.store(crds, parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
    %[1]s, size: {type: integer}, bulbs: {type: array, items: {type: object, properties: {%[1]s, watts: {type: integer}}}}}}}}}}]}}`, on))
	s := runtime.NewScheme()
	s.AddKnownTypeWithName(widgets.GroupVersion().WithKind("Widget"), new(Lamp))
	return informer.WithScheme(s)
}

func withLamps(t *testing.T, spec string, test func(w *world, lamps *informer.Informer[*Lamp])) {
	inOneMode(t, func(w *world) {
		w.reconnect(w.installLamps())
		w.putWidget("a", spec)
		lamps := watch(w, informer.Filter[*Lamp]{})
		w.start()
		test(w, lamps)
	})
}

func TestAFalseThatComesBackTrueIsAnError(t *testing.T) {
	withLamps(t, "{}", func(w *world, lamps *informer.Informer[*Lamp]) {
		switchOff := func(l *Lamp) { l.Spec.On = false }
		w.says(errorOf(lamps.Modify(w.Context(), must(lamps.Get(key("a"))), switchOff)), "spec.on", "pointer", "AllowUnknown")
		w.ok(errorOf(lamps.Modify(w.Context(), must(lamps.Get(key("a"))), switchOff, informer.AllowUnknown())))
	})
}

func TestAStoredFalseSurvivesAChangeToAnotherField(t *testing.T) {
	withLamps(t, `{"on": false, bulbs: [{"on": false, watts: 1}, {watts: 2}]}`, func(w *world, lamps *informer.Informer[*Lamp]) {
		lamp := must(lamps.Get(key("a")))
		lamp.Spec.Size = 1
		lamp = must(lamps.Update(w.Context(), lamp))
		must(lamps.Modify(w.Context(), lamp, func(l *Lamp) { l.Spec.Bulbs[0].Watts = 3 }))
		w.equal(w.storedWidget("spec"), `{"bulbs":[{"on":false,"watts":3},{"on":true,"watts":2}],"on":false,"size":1}`)
	})
}

func (w *world) dropHostUsers() { w.dropMember(`"hostUsers":false`) }

// dropMember makes the server drop a member from each write's JSON, as it does behind a closed feature gate.
func (w *world) dropMember(member string) {
	w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
		if req.Method != http.MethodGet {
			body := strings.NewReplacer(","+member, "", member, "").Replace(string(must(io.ReadAll(req.Body))))
			req.Body, req.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
		}
		return send()
	})
}

func TestAValueThatTheServerDropsFromAModifyIsAnError(t *testing.T) {
	inOneMode(t, func(w *world) {
		d, all := w.putDeployment(), informer.NewWriter[*appsv1.Deployment](w.client)
		w.dropHostUsers()
		isolate := func(d *appsv1.Deployment) { d.Spec.Template.Spec.HostUsers = new(false) }
		w.says(errorOf(all.Modify(w.Context(), d, isolate)), "dropped spec.template.spec.hostUsers", "AllowUnknown")
		w.ok(errorOf(all.Modify(w.Context(), d, isolate, informer.AllowUnknown(), informer.OnLatest())))

		secrets := informer.NewWriter[*corev1.Secret](w.client)
		secret := must(secrets.Create(w.Context(), &corev1.Secret{ObjectMeta: newMap("a", "").ObjectMeta}))
		w.ok(errorOf(secrets.Modify(w.Context(), secret, func(s *corev1.Secret) { s.StringData = map[string]string{"k": "v"} })))
	})
}

func TestAValueThatTheServerDropsFromAnyVerbIsAnError(t *testing.T) {
	inOneMode(t, func(w *world) {
		d, all, ctx := w.putDeployment(), informer.NewDynamicWriter(w.client, deploymentResource), w.Context()
		w.dropHostUsers()
		withHostname := func(name string) *unstructured.Unstructured {
			u := must(all.GetLive(ctx, key("web")))
			w.ok(unstructured.SetNestedField(u.Object, "h", "spec", "template", "spec", "hostname"))
			if name != "web" {
				u.Object["metadata"] = map[string]any{"namespace": "ns", "name": name, "generateName": "web-"}
			}
			return u
		}
		typed, patch := informer.NewWriter[*appsv1.Deployment](w.client), []byte(`{"spec": {"template": {"spec": {"hostUsers":false}}}}`)
		config := appsv1ac.Deployment("web", "ns").WithSpec(appsv1ac.DeploymentSpec().WithTemplate(corev1ac.PodTemplateSpec().WithSpec(corev1ac.PodSpec().WithHostUsers(false))))
		w.says(errorOf(typed.Patch(ctx, d, types.MergePatchType, patch)), "dropped spec.template.spec.hostUsers", "AllowUnknown")
		w.says(errorOf(typed.Apply(ctx, config, "me")), "dropped spec.template.spec.hostUsers")
		w.ok(errorOf(typed.Apply(ctx, config, "me", informer.AllowUnknown())))

		w.dropMember(`"hostname":"h"`)
		w.says(errorOf(all.Update(ctx, withHostname("web"))), "dropped spec.template.spec.hostname")
		w.says(errorOf(all.Create(ctx, withHostname("new"))), "dropped spec.template.spec.hostname")
		w.ok(errorOf(all.Create(ctx, withHostname("")))) // A retry would create another.
	})
}

func TestWhatAPatchRemovesOrTheGoTypeLacksIsNotTakenForDropped(t *testing.T) {
	inOneMode(t, func(w *world) {
		d, all, ctx := w.putDeployment(), informer.NewWriter[*appsv1.Deployment](w.client), w.Context()
		for _, c := range []struct {
			typ   types.PatchType
			patch string
		}{
			{types.JSONPatchType, `[{"op": "add", "path": "/spec/template/spec/volumes", "value": [{"name": "a"}]}, {"op": "add", "path": "/spec/template/spec/volumes/-", "value": {"name": "b"}}]`},
			{types.JSONPatchType, `[{"op": "add", "path": "/metadata/annotations", "value": {"a/b": "c"}}, {"op": "move", "from": "/metadata/annotations/a~1b", "path": "/metadata/annotations/d~1e"}]`},
			{types.StrategicMergePatchType, `{"spec": {"template": {"spec": {"volumes": [{"name": "a", "$patch": "delete"}, {"name": "b", "$patch": "delete"}]}}}}`},
			{types.StrategicMergePatchType, `{"metadata": {"annotations": {"$patch": "replace", "f": "g"}}}`},
		} {
			w.ok(errorOf(all.Patch(ctx, d, c.typ, []byte(c.patch))))
		}
		w.install(true)
		w.putWidget("a", "{size: 1}")
		w.ok(errorOf(informer.NewWriter[*Widget](w.client).Patch(ctx, &Widget{ObjectMeta: newMap("a", "").ObjectMeta}, types.MergePatchType, []byte(`{"spec": {"colour": "red"}}`))))
	})
}

// inARun calls f as one run of a queue on the client, which it starts.
func (w *world) inARun(f func(ctx context.Context)) {
	var once sync.Once
	q := queue.New("q", queue.WithReconciler(func(ctx context.Context, _ string) error {
		once.Do(func() { f(ctx) })
		return nil
	}))
	q.Add("key")
	w.start(q)
}

func TestARunsOwnWritesNeverMakeItsModifyConflict(t *testing.T) {
	type deployments = *informer.Informer[*appsv1.Deployment]
	idle := func(context.Context, *appsv1.Deployment) error { return nil }
	for name, write := range map[string]func(context.Context, deployments, *appsv1.Deployment) error{
		"Finalize": func(ctx context.Context, all deployments, d *appsv1.Deployment) error {
			return all.Finalize(ctx, d, informer.Finalizer[*appsv1.Deployment]{Name: "example.com/f", Work: idle, CleanUp: idle})
		},
		"Patch": func(ctx context.Context, all deployments, d *appsv1.Deployment) error {
			return errorOf(all.Patch(ctx, d, types.MergePatchType, []byte(`{"spec": {"paused": true}}`)))
		},
		"scale": func(ctx context.Context, all deployments, d *appsv1.Deployment) error {
			return all.UpdateSubresource(ctx, d, "scale", new(autoscalingv1.Scale), informer.IfUnchanged())
		},
		"Delete": func(ctx context.Context, all deployments, d *appsv1.Deployment) error { return all.Delete(ctx, d) },
	} {
		for _, cached := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " cached ", cached), func(t *testing.T) {
				inOneMode(t, func(w *world) {
					live, all := w.kube.AppsV1().Deployments("ns"), watch(w, informer.Filter[*appsv1.Deployment]{})
					d := w.putDeployment()
					d.Finalizers = []string{"example.com/hold"}
					d = must(live.Update(w.Context(), d, metav1.UpdateOptions{}))
					if !cached {
						all.Close()
					}
					count := func(d *appsv1.Deployment) { d.Status.Replicas++ }
					w.inARun(func(ctx context.Context) {
						w.equal(write(ctx, all, d), nil)
						w.equal(errorOf(all.ModifyStatus(ctx, d, count)), nil)
						w.equal(errorOf(all.ModifyStatus(ctx, d, count)), nil)
						must(live.Patch(ctx, "web", types.MergePatchType, []byte(`{"spec": {"replicas": 9}}`), metav1.PatchOptions{}))
						w.conflict(errorOf(all.ModifyStatus(ctx, d, count)))
					})
					w.equal(must(all.GetLive(w.Context(), key("web"))).Status.Replicas, int32(2))
				})
			})
		}
	}
}

func TestFinalizeRefusesAnObjectThatCameThroughAFilteredHandler(t *testing.T) {
	for _, c := range []struct{ handedOver, alsoUnfiltered, refused bool }{{refused: true}, {handedOver: true}, {alsoUnfiltered: true}} {
		inOneMode(t, func(w *world) {
			w.put("a", "1", "k=a")
			maps, results := watch(w, filter{}), new(journal)
			idle := func(context.Context, configMap) error { return nil }
			q := queue.New("q", queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
				err := maps.Finalize(ctx, must(maps.Get(k)), informer.Finalizer[configMap]{Name: "example.com/f", Work: idle, CleanUp: idle, HandedOver: c.handedOver})
				results.add("%v", err)
				return err
			}), queue.WithMaxAttempts(3))
			maps.AddEventHandler(handler.Filtered(func(cm configMap) bool { return cm.Labels["k"] == "a" }, handler.ObjectHandler(q.AddObject)))
			if c.alsoUnfiltered {
				maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
			}
			w.start(q)
			w.equal([]bool{len(w.liveMap("a").Finalizers) == 0, strings.Contains(results.text(), "leaves handler.Filtered")}, []bool{c.refused, c.refused})
		})
	}
}

func TestAFightThroughPatchesOfAScaleIsSlowedAndLogged(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.putDeployment()
		all := watch(w, informer.Filter[*appsv1.Deployment]{})
		fighter := func(replicas int32) informer.Runner {
			q := queue.New(fmt.Sprint("to", replicas), queue.WithReconciler(func(ctx context.Context, k types.NamespacedName) error {
				time.Sleep(10 * time.Millisecond)
				patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
				return errorOf(all.Patch(ctx, must(all.Get(k)), types.MergePatchType, patch, informer.Subresource("scale")))
			}))
			all.AddEventHandler(handler.ObjectHandler(q.AddObject))
			return q
		}
		w.launch(fighter(3), fighter(4))
		time.Sleep(30 * time.Second)
		if n := len(w.TakeWrites()); n > 200 {
			w.Errorf("%d writes in 30 seconds", n)
		}
		w.says(w.log.text(), "Slowing down a loop")
	})
}

func TestACreateThatIsAnsweredWithAStatusOfSuccessSucceeds(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.setIntercept(func(req *http.Request, _ sender) (*http.Response, error) {
			if isDiscovery(req) {
				return jsonText(`{"groupVersion": "v1", "resources": [{"name": "bindings", "kind": "Binding", "namespaced": true, "verbs": ["create"]}]}`)(req)
			}
			w.equal(req.Method, http.MethodPost)
			return respond(http.StatusCreated, runtime.ContentTypeJSON, strings.NewReader(`{"kind": "Status", "status": "Success", "code": 201}`))
		})
		binding := &corev1.Binding{ObjectMeta: newMap("a", "").ObjectMeta, Target: corev1.ObjectReference{Name: "node"}}
		w.equal(must(informer.NewWriter[*corev1.Binding](w.client).Create(w.Context(), binding)), binding)
	})
}

func TestADeletedCollectionLeavesTheCacheAtOnce(t *testing.T) {
	inEachEncoding(t, func(w *world, contentType string) {
		w.put("gone", "1", "k=a")
		w.put("held", "1", "k=a")
		w.put("other", "1")
		w.editMap("held", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
		maps := watch(w, filter{})
		w.start()
		defer w.HoldWatches()()
		w.ok(w.clientset(contentType).CoreV1().ConfigMaps("ns").DeleteCollection(w.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "k=a"}))
		w.equal(showAll(maps.List("", nil)), "held=1 other=1")
		w.equal(must(maps.Get(key("held"))).DeletionTimestamp != nil, true)
	})
}

func TestOfTwoResourcesOfOneKindTheOneThatCanBeListedIsUsed(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.answer(isDiscovery, jsonText(`{"groupVersion": "v1", "resources": [
			{"name": "processedmaps", "kind": "ConfigMap", "namespaced": true, "verbs": ["create"]},
			{"name": "configmaps", "kind": "ConfigMap", "namespaced": true, "verbs": ["create", "get", "list", "watch"]}]}`))
		maps := watch(w, filter{})
		w.start()
		must(maps.Create(w.Context(), newMap("a", "1")))
		w.equal([]string{show(w.liveMap("a"), nil), show(maps.Get(key("a")))}, []string{"a=1", "a=1"})

		processed := informer.NewDynamicWriter(w.client, corev1.SchemeGroupVersion.WithResource("processedmaps"))
		w.requests.take()
		_, _ = processed.Create(w.Context(), parse("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: b}}"))
		w.says(w.requests.text(), "POST /api/v1/namespaces/ns/processedmaps")
	})
}

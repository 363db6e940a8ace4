package informer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

func TestAKeyThatStopsBeingWantedGoesAfterARestore(t *testing.T) {
	inOneMode(t, func(w *world) {
		f, want := newFamily[configMap](w), newMap("a", "1")
		want.Data["old"] = "x"
		f.ensure(want, "PATCH")
		backup := w.editMap("a", `{"data": {"theirs": "x"}}`)
		w.remove("a")
		backup.UID, backup.ResourceVersion, backup.ManagedFields = "", "", nil
		must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), backup, metav1.CreateOptions{FieldManager: "restore"}))
		w.equal(f.ensure(newMap("a", "1"), "GET PATCH PATCH").Data, map[string]string{"v": "1", "theirs": "x"})
		f.ensure(newMap("a", "1"), "")
	})
}

func TestAnEmptyMapThatMergesLeavesOthersEntriesAlone(t *testing.T) {
	inOneMode(t, func(w *world) {
		f, want := newFamily[configMap](w), newMap("a", "")
		want.Data, want.Annotations = map[string]string{}, map[string]string{}
		f.ensure(want, "PATCH")
		w.editMap("a", `{"metadata": {"annotations": {"theirs": "x"}}, "data": {"theirs": "x"}}`)
		f.ensure(want, "")
		want.Data = nil
		child := f.ensure(want, "PATCH")
		w.equal([]string{child.Data["theirs"], child.Annotations["theirs"]}, []string{"x", "x"})
	})
}

func TestARecordOfOver16kBIsLeftOut(t *testing.T) {
	inOneMode(t, func(w *world) {
		f, want := newFamily[configMap](w), newMap("a", "1")
		f.ensure(want, "PATCH")
		for _, name := range numbered("a-long-key-", 1000) {
			want.Data[name] = ""
		}
		w.equal(f.ensure(want, "PATCH").Annotations[fieldsRecord], "")
		f.restart()
		f.ensure(want, "")
		w.equal(f.ensure(newMap("a", "1"), "PATCH").Data, map[string]string{"v": "1"})
	})
}

func TestAChildIsCreatedOnlyForAnOwnerThatTheClusterHas(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[configMap](w)
		foreign := newMap("owner", "")
		foreign.UID = "from-another-cluster"
		err := errorOf(f.Ensure(w.Context(), foreign, newMap("a", "1")))
		w.says(err, "does not have the owner, ConfigMap owner")
		w.equal(apierrors.IsConflict(err), false)
	})
	inOneMode(t, func(w *world) {
		v := &vault{world: w}
		v.start()
		w.put("a", "1")
		w.quiet()
		w.HoldWatches("configmaps")
		w.remove("a")
		w.TakeWrites()
		time.Sleep(time.Minute)
		w.equal(len(w.TakeWrites()), 0)
	})
}

func TestAnUndecodableChildHarmsOnlyItsOwner(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		f, other := newFamily[*Widget](w), w.put("other", "")
		bad := parse(`{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: ns, name: bad, labels: {%s: tests}}, spec: {size: large}}`, managedBy)
		elsewhere := bad.DeepCopy()
		elsewhere.SetNamespace("elsewhere")
		bad.SetOwnerReferences(controllerRef(other))
		w.store(widgets, bad)
		w.store(widgets, elsewhere)
		f.ensure(&Widget{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, "PATCH")
		w.ok(f.Prune(w.Context(), f.owner))
		w.equal(showAll(f.Fetch(w.Context(), f.owner)), "")
		w.equal(errors.Is(f.Prune(w.Context(), other), informer.ErrIncomplete), true)
	})
}

func TestASecondChildrenOfOneKindAndManagerIsRefused(t *testing.T) {
	inOneMode(t, func(w *world) {
		owner := w.put("owner", "")
		informer.NewChildren[configMap](w.client, "tests")
		informer.NewChildren[configMap](w.client, "others")
		informer.NewChildren[*corev1.Secret](w.client, "tests")
		w.start()
		w.says(informer.NewChildren[configMap](w.client, "tests").Prune(w.Context(), owner), `already has Children of that kind with the manager "tests"`)

		w.reconnect()
		informer.NewChildren[configMap](w.client, "tests")
		informer.NewChildren[configMap](w.client, "tests")
		w.says(w.client.Run(w.Context()), "already has Children")
	})
}

func TestADefaultOfTrueForAnOmittedFalseIsAnErrorUntilTheWantedObjectChanges(t *testing.T) {
	inOneMode(t, func(w *world) {
		owner, scheme := w.put("owner", ""), w.installLamps()
		want := &Lamp{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
		want.Spec.On, want.Spec.Bulbs = true, []Bulb{{Watts: 1}}
		var lamps *informer.Children[*Lamp]
		for range 2 {
			w.reconnect(scheme)
			lamps = informer.NewChildren[*Lamp](w.client, "tests")
			w.start()
			for range 2 {
				w.says(errorOf(lamps.Ensure(w.Context(), owner, want)), "spec.bulbs[0].on", "pointer", "AllowUnknown")
			}
		}
		w.equal(strings.Count(w.requests.text(), http.MethodPatch), 1)
		w.ok(errorOf(lamps.Ensure(w.Context(), owner, want, informer.AllowUnknown())))
		want.Spec.Bulbs[0].On = true
		w.ok(errorOf(lamps.Ensure(w.Context(), owner, want)))
		w.says(errorOf(lamps.Ensure(w.Context(), owner, want, informer.DryRun())), "DryRun does not apply")
	})
}

func TestAChildIsCreatedOnAServerThatRefusesAVersionInACreate(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[configMap](w)
		w.setIntercept(func(req *http.Request, send sender) (*http.Response, error) {
			if req.Method != http.MethodPatch {
				return send()
			}
			body := must(io.ReadAll(req.Body))
			req.Body = io.NopCloser(bytes.NewReader(body))
			if _, err := w.kube.CoreV1().ConfigMaps("ns").Get(req.Context(), "a", metav1.GetOptions{}); err == nil || !bytes.Contains(body, []byte("resourceVersion")) {
				return send()
			}
			return respond(500, runtime.ContentTypeJSON, strings.NewReader(
				`{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 500, "message": "Metadata.ResourceVersion must not be set in a create"}`))
		})
		want := newMap("a", "1")
		want.Data["old"] = "x"
		f.ensure(want, "PATCH POST PATCH")
		f.ensure(want, "")
		w.equal(f.ensure(newMap("a", "1"), "GET PATCH PATCH").Data, map[string]string{"v": "1"})
	})
}

func TestRecreateReplacesAChildOnlyForAnImmutableField(t *testing.T) {
	inOneMode(t, func(w *world) {
		f, ctx, recreate := newFamily[configMap](w), w.Context(), informer.Recreate(metav1.DeletePropagationBackground)
		want := newMap("a", "1")
		want.Immutable = new(true)
		first := f.ensure(want, "PATCH")
		want.Data["v"] = "2"
		w.says(errorOf(f.Ensure(ctx, f.owner, want)), "field is immutable")
		invalid := want.DeepCopy()
		invalid.Data["not a key"] = ""
		w.equal(apierrors.IsInvalid(errorOf(f.Ensure(ctx, f.owner, invalid, recreate))), true)
		w.equal(w.liveMap("a").UID, first.UID)

		second := must(f.Ensure(ctx, f.owner, want, recreate))
		w.equal([]any{show(second, nil), second.UID == first.UID}, []any{"a=2", false})

		w.editMap("a", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
		want.Data["v"] = "3"
		for range 2 {
			reason, _ := queue.IsWaiting(errorOf(f.Ensure(ctx, f.owner, want, recreate)))
			w.equal(reason, "Recreating")
		}
		w.editMap("a", `{"metadata": {"finalizers": null}}`)
		w.quiet()
		w.equal(show(f.Ensure(ctx, f.owner, want, recreate)), "a=3")
	})
}

func TestChildrenWorkOnAFakeClientset(t *testing.T) {
	for _, newFake := range []func(...runtime.Object) *fake.Clientset{fake.NewClientset, fake.NewSimpleClientset} {
		inOneMode(t, func(w *world) {
			clientset := newFake(newMap("owner", "1"), newMap("other", "1"))
			w.Cluster, w.kube = informertest.FromFake(w.T, clientset), clientset
			w.client = w.Client()
			owners, children := watch(w, filter{}), informer.NewChildren[*appsv1.Deployment](w.client, "tests")
			w.follow(func(ctx context.Context) string {
				owner := must(owners.Fetch(ctx, key("owner")))
				want := webDeployment(corev1.Container{Name: "web", Image: "web", Env: []corev1.EnvVar{{Name: owner.Data["v"]}}})
				want.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "a"}}
				if owner.Data["v"] == "renamed" {
					want.Name = "renamed"
				}
				w.equal(errors.Join(errorOf(children.Ensure(ctx, owner, want)), children.Prune(ctx, owner, want.Name)), nil)
				w.equal(len(must(children.Fetch(ctx, must(owners.Get(key("other")))))), 0)
				return ""
			})
			live := w.kube.AppsV1().Deployments("ns")
			expect := func(want string) {
				w.Helper()
				w.quiet()
				all := must(live.List(w.Context(), metav1.ListOptions{})).Items
				c := all[0].Spec.Template.Spec.Containers[0]
				w.equal(fmt.Sprint(len(all), " ", all[0].Name, " ", c.Image, " ", len(c.Env), c.Env[0].Name), want)
			}
			expect("1 web web 11")
			w.put("owner", "2")
			expect("1 web web 12")
			must(live.Patch(w.Context(), "web", types.JSONPatchType, []byte(`[{"op": "add", "path": "/spec/template/spec/containers/0/image", "value": "x"}]`), metav1.PatchOptions{}))
			expect("1 web web 12")
			w.put("owner", "renamed")
			expect("1 renamed web 1renamed")
		})
	}
}

func TestARestoredClaimOfAnEarlierControllerKeepsItsVolume(t *testing.T) {
	inOneMode(t, func(w *world) {
		f, want := newFamily[*corev1.PersistentVolumeClaim](w), &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
		want.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		backup := want.DeepCopy()
		backup.OwnerReferences, backup.Spec.VolumeName, backup.Spec.StorageClassName = controllerRef(f.owner), "precious", new("default")
		restored := must(w.kube.CoreV1().PersistentVolumeClaims("ns").Create(w.Context(), backup, metav1.CreateOptions{FieldManager: "restore"}))
		claim := must(f.Ensure(w.Context(), f.owner, want, informer.Recreate(metav1.DeletePropagationBackground)))
		w.equal([]any{claim.UID, claim.Spec}, []any{restored.UID, restored.Spec})
	})
}

package informer_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const (
	managedBy    = "reconq.github.io/managed-by"
	fieldsRecord = "reconq.github.io/fields"
	wantHash     = "reconq.github.io/want"
)

// A family is the owner ns/owner, and a running client with its children of one type.
type family[T informer.Object] struct {
	*world
	*informer.Children[T]
	owner informer.Object
}

func newFamily[T informer.Object](w *world) *family[T] {
	f := &family[T]{world: w, owner: w.put("owner", "")}
	f.restart()
	return f
}

func (f *family[T]) restart() {
	f.reconnect()
	f.Children = informer.NewChildren[T](f.client, "tests", f.opts...)
	watch(f.world, filter{FieldSelector: "metadata.name=owner"}) // A first create then needs no read of the owner.
	f.start()
	f.requests.take()
}

// ensure checks the methods of the requests that Ensure sends, once the cache has all that is not held.
func (f *family[T]) ensure(want T, methods string) T {
	f.Helper()
	f.quiet()
	f.requests.take()
	stored, err := f.Ensure(f.Context(), f.owner, want)
	f.ok(err)
	f.sent(methods)
	return stored
}

// sent checks the methods of the requests for objects in the namespace ns since last time.
func (f *family[T]) sent(want string) {
	f.Helper()
	var methods []string
	for _, request := range f.requests.take() {
		if method, path, _ := strings.Cut(request, " "); strings.Contains(path, "/namespaces/ns/") {
			methods = append(methods, method)
		}
	}
	f.equal(strings.Join(methods, " "), want)
}

// editMap sends a merge patch as somebody else.
func (w *world) editMap(name, patch string) configMap {
	return must(w.kube.CoreV1().ConfigMaps("ns").Patch(w.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: "stranger"}))
}

func (w *world) liveMap(name string) configMap {
	return must(w.kube.CoreV1().ConfigMaps("ns").Get(w.Context(), name, metav1.GetOptions{}))
}

func controllerRef(owner informer.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
}

func webDeployment(containers ...corev1.Container) *appsv1.Deployment {
	labels := map[string]string{"app": "web"}
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: containers}},
	}}
}

func TestEnsureCreatesAMarkedChildAndThenSendsNothingEvenAfterARestart(t *testing.T) {
	inEachMode(t, func(w *world) {
		f := newFamily[configMap](w)
		want := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string]string{"v": "1"}}
		given := want.DeepCopy()
		child := f.ensure(want, "PATCH")
		w.equal(want, given)
		w.equal(show(child, nil), "a=1")
		w.equal(child.OwnerReferences, controllerRef(f.owner))
		w.equal(child.Labels, map[string]string{managedBy: "tests"})

		w.equal(f.ensure(want, ""), child)
		w.editMap("a", `{"metadata": {"labels": {"team": "x"}}, "data": {"theirs": "2"}}`)
		f.ensure(want, "")
		f.restart()
		w.equal(f.ensure(want, "").Data, map[string]string{"v": "1", "theirs": "2"})

		want.Data = map[string]string{"w": ""}
		w.equal(f.ensure(want, "PATCH").Data, map[string]string{"w": "", "theirs": "2"})
	})
}

// A change here makes every user's controller write each of its children once.
func TestTheAnnotationsOfAChildAreAStoredFormat(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[configMap](w)
		w.equal(f.ensure(newMap("a", "1"), "PATCH").Annotations, map[string]string{wantHash: "dc6e7b0e722a21c9b5ba595d93781f5d", fieldsRecord: `{"f:data":{"f:v":{}}}`})
	})
}

func TestEnsureRepairsEveryEditToWhatItSets(t *testing.T) {
	for patch, methods := range map[string]string{
		`{"data": {"v": "theirs"}}`:               "PATCH",
		`{"data": null}`:                          "PATCH",
		`{"metadata": {"annotations": null}}`:     "PATCH",
		`{"metadata": {"finalizers": null}}`:      "PATCH",
		`{"metadata": {"managedFields": [{}]}}`:   "PATCH",
		`{"metadata": {"labels": null}}`:          "GET PATCH GET PATCH",
		`{"metadata": {"ownerReferences": null}}`: "GET PATCH",
	} {
		t.Run(patch, func(t *testing.T) {
			inOneMode(t, func(w *world) {
				f, want := newFamily[configMap](w), newMap("a", "1")
				want.Finalizers = []string{"example.com/hold"}
				before := f.ensure(want, "PATCH")
				w.editMap("a", patch)
				after := f.ensure(want, methods)
				after.ResourceVersion, after.ManagedFields = before.ResourceVersion, before.ManagedFields
				w.equal(after, before)
				f.ensure(want, "")
			})
		})
	}
}

func TestEnsureTellsAnEditToAListsItemFromAnAddition(t *testing.T) {
	const pod = `{"spec": {"template": {"spec": `
	for patch, methods := range map[string]string{
		`{"spec": {"replicas": 7}}`:                                                                                 "",
		pod + `{"containers": [{"name": "sidecar", "image": "x"}]}}}}`:                                              "",
		pod + `{"containers": [{"name": "dns", "env": [{"name": "A", "value": "1"}]}]}}}}`:                          "",
		pod + `{"containers": [{"name": "dns", "image": "theirs"}]}}}}`:                                             "PATCH",
		pod + `{"containers": [{"name": "dns", "args": ["-v", "-w"]}]}}}}`:                                          "PATCH",
		pod + `{"containers": [{"name": "dns", "ports": [{"$patch": "replace"}, {"containerPort": 53}]}]}}}}`:       "PATCH",
		pod + `{"containers": [{"name": "dns", "ports": [{"containerPort": 80, "name": "theirs"}]}]}}}}`:            "PATCH",
		pod + `{"containers": [{"$patch": "replace"}, {"name": "other", "image": "x"}]}}}}`:                         "PATCH",
		pod + `{"containers": [{"name": "dns", "securityContext": {"privileged": null, "runAsNonRoot": true}}]}}}}`: "PATCH",
	} {
		t.Run(patch, func(t *testing.T) {
			inOneMode(t, func(w *world) {
				f := newFamily[*appsv1.Deployment](w)
				want := webDeployment(corev1.Container{
					Name: "dns", Image: "dns:1", Args: []string{"-v"}, SecurityContext: &corev1.SecurityContext{Privileged: new(false)},
					Ports: []corev1.ContainerPort{{ContainerPort: 53}, {ContainerPort: 53, Protocol: "UDP"}, {ContainerPort: 80, Name: "http"}},
				})
				f.ensure(want, "PATCH")
				must(w.kube.AppsV1().Deployments("ns").Patch(w.Context(), "web", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}))
				f.ensure(want, methods)
				f.ensure(want, "")
			})
		})
	}
}

func TestACustomChildSetsItsUntaggedZerosAndNeverItsStatus(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.install(true)
		f, want := newFamily[*Widget](w), &Widget{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
		want.Status.Note = "mine"
		f.ensure(want, "PATCH")
		live := w.dynamic.Resource(widgets).Namespace("ns")
		stored := must(live.Get(w.Context(), "a", metav1.GetOptions{}))
		w.equal(string(must(json.Marshal([]any{stored.Object["spec"], stored.Object["status"]}))), `[{"size":0},null]`)

		must(live.Patch(w.Context(), "a", types.MergePatchType, []byte(`{"status": {"note": "theirs"}}`), metav1.PatchOptions{}, "status"))
		f.ensure(want, "")
		must(live.Patch(w.Context(), "a", types.MergePatchType, []byte(`{"spec": {"size": 3}}`), metav1.PatchOptions{}))
		w.equal(show(f.ensure(want, "PATCH"), nil), "a=0")
	})
}

func TestASecretsDataIsComparedAndNeverHashed(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[*corev1.Secret](w)
		want := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string][]byte{"empty": nil}, StringData: map[string]string{"password": "1"}}
		hash := f.ensure(want, "PATCH").Annotations[wantHash]
		f.ensure(want, "")
		want.StringData["password"] = "2"
		w.equal(string(f.ensure(want, "PATCH").Data["password"]), "2")
		want.StringData = nil
		w.equal(len(f.ensure(want, "PATCH").Data), 1)
		want.Data = nil
		w.equal(f.ensure(want, "PATCH").Annotations[wantHash], hash)
		w.equal(len(f.ensure(want, "").Data), 0)
	})
}

func TestFurtherOwnersAreComparedToo(t *testing.T) {
	inOneMode(t, func(w *world) {
		f, want := newFamily[configMap](w), newMap("a", "1")
		for _, name := range []string{"second", "third"} {
			want.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: w.put(name, "").UID}}
			f.ensure(want, "PATCH")
			want.OwnerReferences[0].BlockOwnerDeletion = new(true)
			w.equal(len(f.ensure(want, "PATCH").OwnerReferences), 2)
			f.ensure(want, "")
		}
		w.equal(f.ensure(newMap("a", "1"), "PATCH").OwnerReferences, controllerRef(f.owner))
	})
}

func TestEnsureTakesOutWhatKeepsItsApplyFromBeingValid(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[*corev1.Service](w)
		want := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80}}}}
		ports := func(s *corev1.Service) (numbers []int32) {
			for _, p := range s.Spec.Ports {
				numbers = append(numbers, p.Port)
			}
			return slices.Sorted(slices.Values(numbers))
		}
		f.ensure(want, "PATCH")
		const edit = `{"spec": {"ports": [{"name": "http", "port": 81}, {"name": "theirs", "port": 9090}]}}`
		must(w.kube.CoreV1().Services("ns").Patch(w.Context(), "a", types.MergePatchType, []byte(edit), metav1.PatchOptions{}))
		w.equal(ports(f.ensure(want, "PATCH GET PATCH PATCH PATCH PATCH")), []int32{80, 9090})
		f.ensure(want, "")
		want.Spec.Ports[0].Port = 8080
		w.equal(ports(f.ensure(want, "GET PATCH PATCH")), []int32{8080, 9090})

		want.Spec.Ports = append(want.Spec.Ports, corev1.ServicePort{Name: "http", Port: 8081})
		w.equal(apierrors.IsInvalid(errorOf(f.Ensure(w.Context(), f.owner, want))), true)
		w.equal(ports(must(w.kube.CoreV1().Services("ns").Get(w.Context(), "a", metav1.GetOptions{}))), []int32{8080, 9090})
	})
}

func TestAWantThatWasCopiedFromAChildIsStillCurrent(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[configMap](w)
		child := f.ensure(newMap("a", "1"), "PATCH")
		f.ensure(child, "")
		child.Name = "b"
		w.equal(show(f.ensure(child, "PATCH"), nil), "b=1")
	})
}

func TestEnsureNeverSeizesAStrangersObject(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[configMap](w)
		w.put("plain", "theirs")
		w.put("managed", "theirs", managedBy+"=others")
		controlled := newMap("controlled", "theirs", managedBy+"=tests")
		controlled.OwnerReferences = controllerRef(w.put("rival", ""))
		must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), controlled, metav1.CreateOptions{}))
		f.ensure(newMap("released", "theirs"), "PATCH")
		f.ensure(newMap("replaced", "1"), "PATCH")

		w.HoldWatches()
		w.editMap("released", `{"metadata": {"labels": null, "ownerReferences": null}}`)
		w.remove("replaced")
		w.put("replaced", "theirs")
		for _, name := range []string{"plain", "managed", "controlled", "released", "replaced"} {
			w.says(errorOf(f.Ensure(w.Context(), f.owner, newMap(name, "2"))), `"ns/`+name+`"`, "is not a child of ConfigMap owner")
		}
		w.ok(f.Prune(w.Context(), f.owner))
		for _, name := range []string{"plain", "managed", "controlled", "released", "replaced"} {
			w.equal(w.liveMap(name).Data["v"], "theirs")
		}
	})
}

func TestBehindALaggingWatchEnsureWorksOnTheLiveObject(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[configMap](w)
		w.HoldWatches()
		f.ensure(newMap("a", "1"), "PATCH")
		f.ensure(newMap("a", "1"), "")
		w.editMap("a", `{"data": {"theirs": "x"}}`)
		w.equal(f.ensure(newMap("a", "2"), "PATCH GET PATCH").Data, map[string]string{"v": "2", "theirs": "x"})
		w.remove("a")
		w.equal(f.ensure(newMap("a", "3"), "PATCH GET GET PATCH").Data, map[string]string{"v": "3"})
		f.ensure(newMap("a", "3"), "")
	})
}

func TestEnsureTakesOverTheFieldsOfTheOwnersFormerController(t *testing.T) {
	data := map[string]string{"v": "1", "old": "x", "later": "x"}
	for name, create := range map[string]func(*world, informer.Object){
		"created": func(w *world, owner informer.Object) {
			cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", OwnerReferences: controllerRef(owner)}, Data: data}
			must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), cm, metav1.CreateOptions{FieldManager: "former"}))
		},
		"applied": func(w *world, owner informer.Object) {
			ref := metav1ac.OwnerReference().WithAPIVersion("v1").WithKind("ConfigMap").WithName("owner").WithUID(owner.GetUID()).WithController(true)
			must(w.kube.CoreV1().ConfigMaps("ns").Apply(w.Context(), corev1ac.ConfigMap("a", "ns").WithOwnerReferences(ref).WithData(data), metav1.ApplyOptions{FieldManager: "former"}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inOneMode(t, func(w *world) {
				f, want := newFamily[configMap](w), newMap("a", "1")
				create(w, f.owner)
				uid := w.editMap("a", `{"data": {"theirs": "x"}}`).UID
				want.Data["later"] = "x"
				child := f.ensure(want, "PATCH GET PATCH PATCH")
				w.equal(child.UID, uid)
				w.equal(child.Data, map[string]string{"v": "1", "later": "x", "theirs": "x"})
				f.ensure(want, "")
				w.equal(f.ensure(newMap("a", "1"), "PATCH").Data, map[string]string{"v": "1", "theirs": "x"})
			})
		})
	}
}

func TestAShadowReportsWhatATakeoverWouldRemove(t *testing.T) {
	inOneMode(t, func(w *world) {
		owner, former := w.put("owner", ""), newMap("a", "1")
		former.OwnerReferences, former.Data["precious"] = controllerRef(owner), "x"
		must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), former, metav1.CreateOptions{FieldManager: "former"}))
		w.editMap("a", `{"data": {"theirs": "x"}}`)
		changes := w.shadow()
		children := informer.NewChildren[configMap](w.client, "tests")
		w.start()
		w.equal(must(children.Ensure(w.Context(), owner, newMap("a", "1"))).Data, map[string]string{"v": "1", "theirs": "x"})
		w.expect(changes, "patch configmaps ns/a data.precious metadata.annotations["+fieldsRecord+"] metadata.annotations["+wantHash+"] metadata.labels["+managedBy+"]")
	})
}

func TestAShadowReportsARepairThatMakesRoomAsOneChange(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[*corev1.Service](w)
		want := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Port: 80}}}}
		f.ensure(want, "PATCH")
		const edit = `[{"op": "add", "path": "/spec/ports/0/port", "value": 81}]`
		must(w.kube.CoreV1().Services("ns").Patch(w.Context(), "a", types.JSONPatchType, []byte(edit), metav1.PatchOptions{}))
		changes := w.shadow()
		children := informer.NewChildren[*corev1.Service](w.client, "tests")
		w.start()
		w.ok(errorOf(children.Ensure(w.Context(), f.owner, want)))
		w.expect(changes, "patch services ns/a spec.ports[0].port")
	})
}

func TestALabelledChildIsAdoptedFromTheCacheAndKeepsOthersFields(t *testing.T) {
	inEachMode(t, func(w *world) {
		f, former := newFamily[configMap](w), newMap("a", "1", managedBy+"=tests", "former=x")
		former.OwnerReferences = controllerRef(f.owner)
		must(w.kube.CoreV1().ConfigMaps("ns").Create(w.Context(), former, metav1.CreateOptions{FieldManager: "former"}))
		w.equal(f.ensure(newMap("a", "1"), "PATCH").Labels, map[string]string{managedBy: "tests", "former": "x"})
	})
}

func TestAnOwnerThatIsBeingDeletedGetsNoNewChildren(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[configMap](w)
		f.ensure(newMap("a", "1"), "PATCH")
		f.owner.SetDeletionTimestamp(new(metav1.Now()))
		missing := f.ensure(newMap("b", "1"), "")
		w.equal([]string{show(missing, nil), string(missing.UID)}, []string{"b=1", ""})
		f.ensure(newMap("a", "2"), "PATCH")

		f.owner.SetFinalizers([]string{metav1.FinalizerOrphanDependents})
		w.equal(show(f.ensure(newMap("a", "3"), ""), nil), "a=2")
		w.ok(f.Prune(w.Context(), f.owner))
		f.sent("")
	})
}

func TestOrphansAreLeftByTheirOldOwnerAndAdoptedByANewOne(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[configMap](w)
		uid := f.ensure(newMap("a", "1"), "PATCH").UID
		release := w.HoldWatches()
		w.ok(w.kube.CoreV1().ConfigMaps("ns").Delete(w.Context(), "owner", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
		w.quiet()
		w.ok(f.Prune(w.Context(), f.owner))
		release()
		w.quiet()
		w.says(errorOf(f.Ensure(w.Context(), f.owner, newMap("a", "1"))), "does not have the owner")
		w.equal(len(w.liveMap("a").OwnerReferences), 0)

		f.owner = w.put("owner", "")
		adopted := f.ensure(newMap("a", "1"), "GET PATCH")
		w.equal(adopted.UID, uid)
		w.equal(adopted.OwnerReferences, controllerRef(f.owner))
	})
}

func TestPruneDeletesOnlyTheOwnersOtherChildren(t *testing.T) {
	inEachMode(t, func(w *world) {
		f, other := newFamily[configMap](w), w.put("other", "")
		for _, name := range []string{"a", "b", "edited", "held"} {
			f.ensure(newMap(name, "1"), "PATCH")
		}
		must(f.Ensure(w.Context(), other, newMap("theirs", "1")))
		w.editMap("held", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
		w.quiet()
		w.HoldWatches()
		w.editMap("edited", `{"data": {"theirs": "x"}}`)

		w.ok(f.Prune(w.Context(), f.owner, "a", "absent"))
		w.equal(showAll(f.Fetch(w.Context(), f.owner)), "a=1 held=1")
		w.equal(showAll(f.Fetch(w.Context(), other)), "theirs=1")
		w.requests.take()
		w.ok(f.Prune(w.Context(), f.owner, "ns/a"))
		f.sent("")
	})
}

func TestAClusterScopedOwnersChildrenAreNamedWithTheirNamespace(t *testing.T) {
	inOneMode(t, func(w *world) {
		f := newFamily[configMap](w)
		f.owner = must(w.kube.CoreV1().Nodes().Create(w.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, metav1.CreateOptions{}))
		w.says(errorOf(f.Ensure(w.Context(), f.owner, newMap("/a", "1"))), "needs a namespace")
		must(f.Ensure(w.Context(), f.owner, newMap("x/a", "1")))
		must(f.Ensure(w.Context(), f.owner, newMap("y/a", "1")))
		w.says(f.Prune(w.Context(), f.owner, "a"), `"a" needs the form namespace/name`)
		w.equal(showAll(f.Fetch(w.Context(), f.owner)), "x/a=1 y/a=1")
		w.ok(f.Prune(w.Context(), f.owner, "y/a"))
		w.equal(showAll(f.Fetch(w.Context(), f.owner)), "y/a=1")
	})
}

func TestAChildOutsideTheClientsNamespacesIsRefusedUnsent(t *testing.T) {
	inOneMode(t, func(w *world) {
		ctx := w.Context()
		owner := must(w.kube.CoreV1().Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, metav1.CreateOptions{}))
		w.reconnect(informer.WithNamespaces("x"))
		maps, roles := informer.NewChildren[configMap](w.client, "tests"), informer.NewChildren[*rbacv1.ClusterRole](w.client, "tests")
		w.start()
		w.TakeWrites()
		w.says(errorOf(maps.Ensure(ctx, owner, newMap("y/a", "1"))), `"y/a"`, "WithNamespaces leaves out the namespace y")
		w.equal(len(w.TakeWrites()), 0)
		w.ok(errorOf(maps.Ensure(ctx, owner, newMap("x/a", "1"))))
		w.ok(errorOf(roles.Ensure(ctx, owner, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "a"}})))
	})
}

func TestAMistakeAboutChildrenIsRefusedBeforeAnyWrite(t *testing.T) {
	inOneMode(t, func(w *world) {
		f, ctx := newFamily[configMap](w), w.Context()
		theirs := newMap("a", "1")
		theirs.OwnerReferences = controllerRef(w.put("rival", ""))
		roles := informer.NewChildren[*rbacv1.ClusterRole](w.client, "tests")
		w.TakeWrites()

		w.says(errorOf(f.Ensure(ctx, f.owner, newMap("elsewhere/a", "1"))), `"elsewhere/a"`, "must be in its namespace, ns")
		w.says(errorOf(roles.Ensure(ctx, f.owner, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "a"}})), "must be in its namespace")
		w.says(errorOf(f.Ensure(ctx, f.owner, theirs)), "another controller, ConfigMap rival")
		w.says(errorOf(f.Ensure(ctx, f.owner, nil)), "needs a name")
		w.says(errorOf(f.Ensure(ctx, f.owner, new(corev1.ConfigMap))), "needs a name")
		w.says(errorOf(f.Ensure(ctx, newMap("unread", ""), newMap("a", "1"))), "no UID")
		w.says(errorOf(f.Ensure(ctx, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: "1"}}, newMap("a", "1"))), "not registered")
		w.says(f.Prune(ctx, nil), "no UID")
		for _, manager := range []string{"", "a,b=c", "example.com/sites"} {
			w.reconnect()
			w.says(informer.NewChildren[configMap](w.client, manager).Prune(ctx, f.owner), "not a label's value")
			w.says(w.client.Run(ctx), "not a label's value")
		}
		w.says(informer.NewChildren[*unstructured.Unstructured](w.client, "tests").Prune(ctx, f.owner), "need a struct type")
		w.equal(len(w.TakeWrites()), 0)
	})
}

func TestChildrenWakeTheirOwnersKeyWithNoHandler(t *testing.T) {
	inOneMode(t, func(w *world) {
		owner, children := w.put("owner", ""), informer.NewChildren[configMap](w.client, "tests")
		w.follow(func(ctx context.Context) string {
			w.ok(children.Prune(ctx, owner, "a"))
			return show(children.Ensure(ctx, owner, newMap("a", "1")))
		})
		for _, disturb := range []func(){
			func() { w.remove("a") },
			func() { w.editMap("a", `{"metadata": {"labels": null}, "data": null}`) },
			func() { must(children.Ensure(w.Context(), owner, newMap("stray", "1"))) },
		} {
			disturb()
			w.quiet()
			w.equal(showAll(children.Fetch(w.Context(), owner)), "a=1")
		}
	})
}

func TestEnsuresWriteDoesNotCutTheKeysBackoffShort(t *testing.T) {
	inOneMode(t, func(w *world) {
		owner, children, runs := w.put("owner", ""), informer.NewChildren[configMap](w.client, "tests"), new(journal)
		q := queue.New("q", queue.WithReconciler(func(ctx context.Context, _ string) error {
			runs.add("%s", showError(errorOf(children.Ensure(ctx, owner, newMap("a", time.Now().String())))))
			return forbidden
		}), queue.WithBackoff(time.Minute, time.Minute))
		q.Add("key")
		w.launch(q)
		time.Sleep(100 * time.Second)
		w.equal(runs.take(), slices.Repeat([]string{""}, 2))
	})
}

package children_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
)

// restore deletes an object, and creates it again as a backup tool does, which then manages every field.
func restore(ctx context.Context, c client.Client, obj client.Object) error {
	if err := c.Delete(ctx, obj, client.PropagationPolicy(metav1.DeletePropagationBackground)); err != nil {
		return err
	}
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetManagedFields(nil)
	return c.Create(ctx, obj, client.FieldOwner("restore"))
}

func TestAGeneratedPasswordIsNeverReplaced(t *testing.T) {
	for name, history := range map[string]func(*family[*corev1.Secret], *corev1.Secret){
		"made by an earlier controller": func(f *family[*corev1.Secret], s *corev1.Secret) {
			s.Namespace = f.namespace
			f.ok(controllerutil.SetControllerReference(f.owner, s, knownTypes))
			f.ok(f.stranger.Create(f.ctx, s, client.FieldOwner("manager")))
		},
		"without its label": func(f *family[*corev1.Secret], s *corev1.Secret) {
			f.edit(f.ensure(s, applies), `metadata: {labels: null}`)
		},
		"restored without its owner": func(f *family[*corev1.Secret], s *corev1.Secret) {
			backup := f.ensure(s, applies)
			backup.OwnerReferences = nil
			f.ok(restore(f.ctx, f.stranger, backup))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFamily[*corev1.Secret](newRig(t))
			history(f, secret("precious"))
			f.stop()
			f.reconnect()
			secrets, results := informer.NewChildren[*corev1.Secret](f.client, f.namespace), make(chan string, 100)
			q := queue.New("q", queue.WithReconciler(func(ctx context.Context, _ string) error {
				want := secret("generated")
				if found := must(secrets.Get(ctx, f.owner, "a")); found != nil {
					want = secret(string(found.Data["v"]))
				}
				stored, err := secrets.Ensure(ctx, f.owner, want)
				if err == nil {
					results <- string(stored.Data["v"])
				}
				return err
			}), queue.WithMaxAttempts(1))
			q.Add("key")
			f.start(q)
			f.await("a run succeeds", func() bool { return len(results) > 0 })
			f.equal(<-results, "precious")
		})
	}
}

func TestAKeyThatTheProgramAddedSurvivesALossOfAnnotations(t *testing.T) {
	t.Parallel()
	f := newFamily[*corev1.Secret](newRig(t))
	child := must(f.cache.Modify(f.ctx, f.ensure(secret("1"), applies), func(s *corev1.Secret) { s.Data["added"] = []byte("x") }, informer.FieldManager(f.namespace)))
	f.disturb(child, `[{op: replace, path: /metadata/annotations, value: {tool: a}}]`)
	f.equal(len(f.ensure(secret("1"), applies).Data), 2)
}

func TestATakeoverLeavesTheFinalizersOfTheEarlierManager(t *testing.T) {
	t.Parallel()
	f, former := newFamily[*corev1.Secret](newRig(t)), parse[corev1.Secret](`{metadata: {finalizers: [example.com/other]}, stringData: {v: "1", old: x}}`)
	former.Namespace = f.namespace
	f.ok(controllerutil.SetControllerReference(f.owner, former, knownTypes))
	f.ok(f.stranger.Create(f.ctx, former, client.FieldOwner("manager")))
	child := must(f.Ensure(f.ctx, f.owner, secret("1")))
	f.equal([]any{child.Finalizers, len(child.Data)}, []any{[]string{"example.com/other"}, 1})
}

func TestAnAccountThatStopsBeingSetIsNotFilledInFromItsAlias(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*appsv1.Deployment](newRig(t)), deployment()
	want.Spec.Template.Spec.ServiceAccountName = "admin"
	f.ensure(want, applies)
	pod := f.ensure(deployment(), applies).Spec.Template.Spec
	f.equal(pod.ServiceAccountName+pod.DeprecatedServiceAccount, "")
}

func TestAPolicyIsWhollyOurs(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*networkingv1.NetworkPolicy](newRig(t)), parse[networkingv1.NetworkPolicy](`{}`)
	denyAll := f.ensure(want, applies)
	for _, opening := range []string{`spec: {ingress: [{}]}`, `spec: {podSelector: {matchLabels: {a: nobody}}}`, `spec: {policyTypes: [Egress]}`} {
		f.disturb(f.ensure(want, ""), opening)
		f.equal(f.ensure(want, applies).Spec, denyAll.Spec)
	}
	want.Spec.Egress = []networkingv1.NetworkPolicyEgressRule{{}}
	f.equal(f.ensure(want, applies).Spec.PolicyTypes, []networkingv1.PolicyType{"Ingress", "Egress"})
}

func TestTheOrderOfInitContainersIsRepairedAndTheLastOfTwoVariablesWins(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*appsv1.Deployment](newRig(t)), deployment()
	pod := &want.Spec.Template.Spec
	pod.InitContainers = []corev1.Container{{Name: "first", Image: "a"}, {Name: "second", Image: "a"}}
	pod.Containers[0].Env = []corev1.EnvVar{{Name: "A", Value: "1"}, {Name: "A", Value: "2"}}
	child := f.ensure(want, applies)
	f.equal(child.Spec.Template.Spec.Containers[0].Env, []corev1.EnvVar{{Name: "A", Value: "2"}})
	f.disturb(child, `[{op: move, from: /spec/template/spec/initContainers/1, path: /spec/template/spec/initContainers/0}]`)
	f.equal(f.ensure(want, applies).Spec, child.Spec)
}

func TestReplicasThatStopBeingSetAreLeftToAnAutoscaler(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*appsv1.Deployment](newRig(t)), deployment()
	want.Spec.Replicas = new(int32(5))
	f.ensure(want, applies)
	child := f.ensure(deployment(), applies)
	f.equal(*child.Spec.Replicas, int32(5))
	f.disturb(child, `spec: {replicas: 7}`)
	f.equal(*f.ensure(deployment(), "").Spec.Replicas, int32(7))
}

func TestAPlatformsPullSecretStaysBesideOurs(t *testing.T) {
	t.Parallel()
	f := newFamily[*corev1.ServiceAccount](newRig(t))
	ensure := func(secrets, methods string) *corev1.ServiceAccount {
		return f.ensure(parse[corev1.ServiceAccount](`imagePullSecrets: `+secrets), methods)
	}
	f.disturb(ensure(`[{name: ours}]`, applies), `[{op: add, path: /imagePullSecrets/-, value: {name: theirs}}]`)
	f.equal(fmt.Sprint(ensure(`[{name: ours}]`, "").ImagePullSecrets), "[{ours} {theirs}]")
	f.equal(fmt.Sprint(ensure(`[{name: next}]`, applies).ImagePullSecrets), "[{theirs} {next}]")
	f.equal(fmt.Sprint(ensure(`null`, applies).ImagePullSecrets), "[{theirs}]")
	f.restart()
	ensure(`null`, "")
}

func TestAChildIsChangedAfterItsCRDDropsTheVersionInItsManagedFields(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	group, crd := r.namespace+".example.com", new(unstructured.Unstructured)
	version := func(name string, isStorage bool) string {
		return fmt.Sprintf(`{name: %s, served: true, storage: %v, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, name, isStorage)
	}
	r.ok(yaml.Unmarshal([]byte(`{apiVersion: `+apiextv1.SchemeGroupVersion.String()+`, kind: CustomResourceDefinition, metadata: {name: widgets.`+group+`},
  spec: {group: `+group+`, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [`+version("v1", false)+`, `+version("v2", true)+`]}}`), crd))
	r.ok(r.stranger.Create(r.ctx, crd))
	ensureAs := func(version string, size int64) *Widget {
		s, kind := runtime.NewScheme(), schema.GroupVersionKind{Group: group, Version: version, Kind: "Widget"}
		s.AddKnownTypeWithName(kind, new(Widget))
		r.client = must(informer.NewClient(r.proxy.Config(), informer.WithScheme(s)))
		widgets, want := informer.NewChildren[*Widget](r.client, r.namespace), parse[Widget](fmt.Sprintf(`spec: {size: %d}`, size))
		defer r.start()()
		return must(widgets.Ensure(r.ctx, r.owner, want))
	}
	ensureAs("v1", 1)
	r.edit(crd, `spec: {versions: [`+version("v2", true)+`]}`)
	r.await("v1 has gone", func() bool {
		return errorOf(r.client.ResourceFor(r.ctx, schema.GroupVersionKind{Group: group, Version: "v1", Kind: "Widget"})) != nil
	})
	r.equal(ensureAs("v2", 2).Spec.Size, int64(2))
}

// The server has no garbage collector, so the test plays its part.
func TestAStatefulSetWhoseClaimGrowsIsRecreatedAndOrphansItsPods(t *testing.T) {
	t.Parallel()
	f, orphan := newFamily[*appsv1.StatefulSet](newRig(t)), informer.Recreate(metav1.DeletePropagationOrphan)
	want := parse[appsv1.StatefulSet](`spec:
  volumeClaimTemplates: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]` + podTemplate)
	old := f.ensure(want, applies)
	want.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests["storage"] = resource.MustParse("2Gi")
	f.says(errorOf(f.Ensure(f.ctx, f.owner, want)), "are forbidden")
	for range 2 {
		reason, _ := queue.IsWaiting(errorOf(f.Ensure(f.ctx, f.owner, want, orphan)))
		f.equal(reason, "Recreating")
	}
	leaving := must(f.Get(f.ctx, f.owner, "a"))
	f.equal(leaving.Finalizers, []string{metav1.FinalizerOrphanDependents})
	f.disturb(leaving, `metadata: {finalizers: null}`)

	child := must(f.Ensure(f.ctx, f.owner, want, orphan))
	f.equal([]any{child.UID == old.UID, child.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String()}, []any{false, "2Gi"})
	f.equal([]any{child.Spec.Selector, child.Spec.Template}, []any{old.Spec.Selector, old.Spec.Template})
}

func TestARecreatedChildKeepsTheReplicasThatAnAutoscalerChose(t *testing.T) {
	t.Parallel()
	f, orphan := newFamily[*appsv1.StatefulSet](newRig(t)), informer.Recreate(metav1.DeletePropagationOrphan)
	want := parse[appsv1.StatefulSet](`spec:` + podTemplate)
	f.disturb(f.ensure(want, applies), `spec: {replicas: 7}`)
	want.Spec.ServiceName = "immutable"
	f.says(errorOf(f.Ensure(f.ctx, f.owner, want, orphan)), "is being deleted")
	f.disturb(must(f.Get(f.ctx, f.owner, "a")), `metadata: {finalizers: null}`)
	f.equal(must(f.Ensure(f.ctx, f.owner, want, orphan)).Spec.Replicas, new(int32(7)))
	f.restart()
	f.equal(f.ensure(want, "").Spec.Replicas, new(int32(7)))
}

func TestAnOwnerFromAnotherClusterGetsNoChild(t *testing.T) {
	t.Parallel()
	f := newFamily[*corev1.Secret](newRig(t))
	f.owner.SetUID("of-another-cluster")
	f.says(errorOf(f.Ensure(f.ctx, f.owner, secret("1"))), "does not have the owner")
	f.equal(f.takeRequests(), "GET")
}

func TestAFieldBehindAClosedGateIsAnErrorThatCostsNoFurtherWrite(t *testing.T) {
	t.Parallel()
	harness.Require(t, 33, "a container's stopSignal")
	f, want := newFamily[*appsv1.Deployment](newRig(t)), deployment()
	want.Spec.Template.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{StopSignal: new(corev1.SIGINT)}
	for _, methods := range []string{applies, ""} {
		f.restart()
		f.takeRequests()
		f.says(errorOf(f.Ensure(f.ctx, f.owner, want)), "dropped spec.template.spec.containers[0].lifecycle.stopSignal")
		f.equal(f.takeRequests(), methods)
	}
	child := must(f.Ensure(f.ctx, f.owner, want, informer.AllowUnknown()))
	f.says(errorOf(f.cache.Modify(f.ctx, child, func(d *appsv1.Deployment) { d.Spec = want.Spec })), "lifecycle.stopSignal")
	f.says(errorOf(f.cache.Create(f.ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "plain"}, Spec: want.Spec})), "lifecycle.stopSignal")
	child = must(f.cache.Get(client.ObjectKeyFromObject(child)))
	child.Spec.Template.Spec.Containers[0].Lifecycle = want.Spec.Template.Spec.Containers[0].Lifecycle
	f.says(errorOf(f.cache.Update(f.ctx, child)), "lifecycle.stopSignal")
}

func TestAChildThatDoesNotFitBesideItsManagedFieldsSaysSo(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*corev1.ConfigMap](newRig(t)), parse[corev1.ConfigMap](`data: {}`)
	for n := range 14000 {
		want.Data[fmt.Sprintf("%060d", n)] = strings.Repeat("v", 10)
	}
	f.says(errorOf(f.Ensure(f.ctx, f.owner, want)), "managedFields")
}

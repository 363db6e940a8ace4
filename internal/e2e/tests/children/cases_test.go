package children_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
)

func TestAnAutoscalerAndAStatusAreLeftAlone(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*appsv1.Deployment](newRig(t)), deployment()
	scale := func(d *appsv1.Deployment, replicas int32) {
		version, body := d.ResourceVersion, &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
		f.ok(f.stranger.SubResource("scale").Update(f.ctx, d, client.WithSubResourceBody(body)))
		f.awaitChange(d, version)
	}
	scale(f.ensure(want, applies), 7)
	child := f.ensure(want, "")
	f.ok(f.stranger.Status().Patch(f.ctx, child.DeepCopy(), patchOf(`status: {replicas: 7}`)))
	f.awaitChange(child, child.ResourceVersion)
	f.equal(f.ensure(want, "").Status.Replicas, int32(7))
	want.Spec.Template.Spec.Containers[0].Image = "main:2"
	f.equal(*f.ensure(want, applies).Spec.Replicas, int32(7))

	want.Spec.Replicas = new(int32(0))
	scale(f.ensure(want, applies), 3)
	f.equal(*f.ensure(want, applies).Spec.Replicas, int32(0))
}

func TestAChangeThatTheServersOwnDefaultsForbidIsMade(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*appsv1.Deployment](newRig(t)), deployment()
	f.disturb(f.ensure(want, applies), `spec: {replicas: 7}`)
	want.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	child := f.ensure(want, patchesFirst)
	f.equal([]any{child.Spec.Strategy, *child.Spec.Replicas}, []any{want.Spec.Strategy, int32(7)})
	f.equal(f.ensure(deployment(), patchesFirst).Spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
}

func TestARepairOfAPortKeepsAStrangersOtherPort(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*corev1.Service](newRig(t)), parse[corev1.Service](`spec: {ports: [{name: http, port: 80}]}`)
	f.disturb(f.ensure(want, applies), `spec: {ports: [{name: http, port: 81}, {name: metrics, port: 9090}]}`)
	ports := func(s *corev1.Service) (numbers []int32) {
		for _, p := range s.Spec.Ports {
			numbers = append(numbers, p.Port)
		}
		return numbers
	}
	f.equal(ports(f.ensure(want, makesRoom)), []int32{80, 9090})
	want.Spec.Ports[0].Port = 8080
	f.equal(len(ports(f.ensure(want, patchesFirst))), 2)
}

func TestARepairKeepsWhatIsBesideTheRefusedField(t *testing.T) {
	t.Parallel()
	harness.Require(t, 33, "a Pod's hostUsers")
	f, want := newFamily[*appsv1.Deployment](newRig(t)), parse[appsv1.Deployment](`spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: a}]}}`)
	f.disturb(f.ensure(want, applies), `spec: {template: {spec: {
  hostNetwork: true, nodeSelector: {a: b}, tolerations: [{operator: Exists}], imagePullSecrets: [{name: a}],
  containers: [{name: first, image: a}, {name: main, image: a}]}}}`)
	expected := f.ensure(want, "").Spec.Template.Spec.DeepCopy()
	want.Spec.Template.Spec.HostUsers = new(false)
	expected.HostUsers, expected.HostNetwork = new(false), false
	f.equal(&f.ensure(want, makesRoom).Spec.Template.Spec, expected)
}

func TestARepairOfAProbeKeepsItsTimingAndOtherContainers(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*appsv1.Deployment](newRig(t)), deployment()
	pod := &want.Spec.Template.Spec
	pod.Containers = append(pod.Containers, corev1.Container{Name: "b", Image: "b", ReadinessProbe: pod.Containers[0].ReadinessProbe})
	f.disturb(f.ensure(want, applies), `[{op: add, path: `+mainContainer+`/readinessProbe/periodSeconds, value: 77},
  {op: add, path: /spec/template/spec/containers/1/readinessProbe/timeoutSeconds, value: 7}]`)
	before := f.ensure(want, "")
	f.disturb(before, `[{op: remove, path: `+mainContainer+`/readinessProbe/tcpSocket},
  {op: add, path: `+mainContainer+`/readinessProbe/exec, value: {command: [sh]}}]`)
	f.equal(must(f.Ensure(f.ctx, f.owner, want)).Spec, before.Spec)
}

func TestAShadowForeseesATakeoverThatRemovesAndReplaces(t *testing.T) {
	t.Parallel()
	f, former, want := newFamily[*appsv1.Deployment](newRig(t)), deployment(), deployment()
	former.Namespace, former.Spec.Replicas, former.Spec.MinReadySeconds = f.namespace, new(int32(3)), 5
	former.Spec.Template.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/tmp"}}
	f.ok(controllerutil.SetControllerReference(f.owner, former, knownTypes))
	f.ok(f.stranger.Create(f.ctx, former, client.FieldOwner("manager")))
	f.edit(former, `[{op: add, path: /spec/minReadySeconds, value: 6}, {op: add, path: `+mainContainer+`, value: {name: first, image: a}}]`)
	want.Spec.Template.Spec.Containers[0].Env = nil

	foreseen, fields := f.shadow(want)
	f.equal(foreseen.Spec, f.ensure(want, "PATCH GET PATCH PATCH").Spec)
	f.equal([]bool{slices.Contains(fields, "spec.template.spec.containers[1].env[0].name"), slices.Contains(fields, "spec.replicas")}, []bool{true, false})
}

func TestARefusedChangeIsTheErrorAndCostsNobodyAField(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*appsv1.Deployment](newRig(t)), deployment()
	f.disturb(f.ensure(want, applies), `spec: {replicas: 7, template: {metadata: {annotations: {restarted: now}}}}`)
	before := f.ensure(want, "")
	for field, spoil := range map[string]func(*appsv1.DeploymentSpec){
		"spec.selector": func(s *appsv1.DeploymentSpec) { s.Selector.MatchLabels["app"], s.Template.Labels["app"] = "b", "b" },
		"image":         func(s *appsv1.DeploymentSpec) { s.Template.Spec.Containers[0].Image = "" },
	} {
		bad := deployment()
		spoil(&bad.Spec)
		err := errorOf(f.Ensure(f.ctx, f.owner, bad))
		f.says(err, field)
		f.equal(apierrors.IsInvalid(err), true)
		f.equal(must(f.cache.GetLive(f.ctx, client.ObjectKeyFromObject(before))).ResourceVersion, before.ResourceVersion)
	}
}

// injectSidecar is a mutating webhook. It moves the first image to a mirror, and adds a container.
func injectSidecar(w http.ResponseWriter, req *http.Request) {
	var review admissionv1.AdmissionReview
	var d appsv1.Deployment
	must(0, json.NewDecoder(req.Body).Decode(&review))
	must(0, json.Unmarshal(review.Request.Object.Raw, &d))
	containers := d.Spec.Template.Spec.Containers
	containers[0].Image = "mirror/" + strings.TrimPrefix(containers[0].Image, "mirror/")
	if len(containers) == 1 {
		containers = append(containers, corev1.Container{Name: "sidecar", Image: "sidecar"})
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
		Patch: must(json.Marshal([]any{map[string]any{"op": "add", "path": "/spec/template/spec/containers", "value": containers}})),
	}
	must(0, json.NewEncoder(w).Encode(review))
}

func TestAMutatingWebhookIsNotFought(t *testing.T) {
	t.Parallel()
	f, want := newFamily[*appsv1.Deployment](newRig(t)), deployment()
	webhook := httptest.NewTLSServer(http.HandlerFunc(injectSidecar))
	defer webhook.Close()
	config := parse[admissionregistrationv1.MutatingWebhookConfiguration](`webhooks:
  - name: sidecar.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + f.namespace + `}}
    rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]`)
	config.Name = f.namespace
	config.Webhooks[0].ClientConfig.URL = &webhook.URL
	config.Webhooks[0].ClientConfig.CABundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	f.ok(f.stranger.Create(f.ctx, config))
	f.await("the webhook is in force", func() bool {
		probe := deployment()
		probe.Namespace = f.namespace
		return f.stranger.Create(f.ctx, probe, client.DryRunAll) == nil && len(probe.Spec.Template.Spec.Containers) == 2
	})
	images := func(d *appsv1.Deployment) (all []string) {
		for _, c := range d.Spec.Template.Spec.Containers {
			all = append(all, c.Image)
		}
		return all
	}

	f.disturb(f.ensure(want, applies), `spec: {replicas: 7}`)
	f.restart()
	f.equal(images(f.ensure(want, "")), []string{"mirror/main:1", "sidecar"})
	want.Spec.Template.Spec.Containers[0].Image = "main:2"
	f.disturb(f.ensure(want, applies), `[{op: add, path: `+mainContainer+`/image, value: theirs}]`)
	f.equal(images(f.ensure(want, applies)), []string{"mirror/main:2", "sidecar"})
	f.ensure(want, "")
}

func secret(value string) *corev1.Secret {
	return parse[corev1.Secret](`stringData: {v: "` + value + `"}`)
}

func TestBehindALaggingWatchNothingIsSeizedOrLost(t *testing.T) {
	t.Parallel()
	f := newFamily[*corev1.Secret](newRig(t))
	defer f.proxy.HoldWatches()()
	child := f.ensure(secret("1"), applies)
	f.ensure(secret("1"), "")
	f.edit(child, `stringData: {theirs: a}`)
	f.equal(len(f.ensure(secret("2"), "PATCH GET PATCH").Data), 2)
	f.ok(f.stranger.Delete(f.ctx, child))
	child = f.ensure(secret("3"), "PATCH GET GET PATCH")

	f.edit(child, `metadata: {labels: null, ownerReferences: null}`)
	f.says(errorOf(f.Ensure(f.ctx, f.owner, secret("4"))), "is not a child of ConfigMap owner")
	f.ok(f.Prune(f.ctx, f.owner))
	f.ok(f.stranger.Delete(f.ctx, child))

	theirs := &corev1.Secret{ObjectMeta: f.meta("a")}
	f.ok(f.stranger.Create(f.ctx, theirs))
	f.says(errorOf(f.Ensure(f.ctx, f.owner, secret("4"))), "is not a child of ConfigMap owner")
	f.ok(f.Prune(f.ctx, f.owner))
	f.says(errorOf(f.Ensure(f.ctx, f.owner, secret("4"))), "is not a child of ConfigMap owner")
	f.equal(must(f.cache.GetLive(f.ctx, client.ObjectKeyFromObject(theirs))).ResourceVersion, theirs.ResourceVersion)
}

// The server has no garbage collector, so these two tests play its part.
func TestAnOwnerInForegroundDeletionGetsNoNewChild(t *testing.T) {
	t.Parallel()
	f := newFamily[*corev1.Secret](newRig(t))
	child := f.ensure(secret("1"), applies)
	f.equal(*child.OwnerReferences[0].BlockOwnerDeletion, true)
	f.ok(f.stranger.Delete(f.ctx, f.owner, client.PropagationPolicy(metav1.DeletePropagationForeground)))
	f.ok(f.stranger.Get(f.ctx, client.ObjectKeyFromObject(f.owner), f.owner))
	f.ok(f.stranger.Delete(f.ctx, child))
	f.awaitChange(child, child.ResourceVersion)
	f.equal(f.ensure(secret("1"), "").UID, types.UID(""))
}

func TestAnOrphanIsNotTakenBackByTheOwnerThatLetItGo(t *testing.T) {
	t.Parallel()
	f := newFamily[*corev1.Secret](newRig(t))
	child := f.ensure(secret("1"), applies)
	f.ok(f.stranger.Delete(f.ctx, f.owner, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	f.disturb(child, `metadata: {ownerReferences: null}`)
	f.equal(apierrors.IsConflict(errorOf(f.Ensure(f.ctx, f.owner, secret("2")))), true)

	f.edit(f.owner, `metadata: {finalizers: null}`)
	f.owner = &corev1.ConfigMap{ObjectMeta: f.meta("owner")}
	f.ok(f.stranger.Create(f.ctx, f.owner))
	f.equal(f.ensure(secret("2"), "GET PATCH").UID, child.UID)
}

func TestAClusterScopedOwnerHasChildrenOfEitherScope(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.owner = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}
	r.ok(r.stranger.Create(r.ctx, r.owner))
	roles, secrets := informer.NewChildren[*rbacv1.ClusterRole](r.client, r.namespace), informer.NewChildren[*corev1.Secret](r.client, r.namespace)
	r.start()
	for _, namespace := range []string{"default", r.namespace} {
		must(secrets.Ensure(r.ctx, r.owner, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.namespace}}))
		must(roles.Ensure(r.ctx, r.owner, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: r.namespace + "-" + namespace}}))
	}
	r.ok(secrets.Prune(r.ctx, r.owner, "default/"+r.namespace))
	r.ok(roles.Prune(r.ctx, r.owner, r.namespace+"-default"))
	keptSecrets, keptRoles := must(secrets.Fetch(r.ctx, r.owner)), must(roles.Fetch(r.ctx, r.owner))
	r.equal([]any{len(keptSecrets), keptSecrets[0].Namespace, len(keptRoles), keptRoles[0].Name}, []any{1, "default", 1, r.namespace + "-default"})
}

func TestAfterAMoveFromControllerRuntimeAFieldThatIsNoLongerWantedGoes(t *testing.T) {
	t.Parallel()
	f, former := newFamily[*appsv1.Deployment](newRig(t)), new(appsv1.Deployment)
	former.ObjectMeta = f.meta("a")
	for _, grace := range []int64{10, 20} { // It creates, and then updates.
		must(controllerutil.CreateOrUpdate(f.ctx, client.WithFieldOwner(must(client.New(server.Config(), client.Options{})), "manager"), former, func() error {
			former.Spec = deployment().Spec
			former.Spec.Template.Spec.TerminationGracePeriodSeconds = &grace
			return controllerutil.SetControllerReference(f.owner, former, knownTypes)
		}))
	}
	f.edit(former, `spec: {replicas: 7}`)
	want := deployment()
	want.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(20))
	f.equal(f.ensure(want, "PATCH GET PATCH PATCH").Spec, former.Spec)

	want = deployment()
	want.Spec.Template.Spec.Containers[0].Env = nil
	spec := f.ensure(want, applies).Spec
	f.equal([]any{*spec.Replicas, *spec.Template.Spec.TerminationGracePeriodSeconds, len(spec.Template.Spec.Containers[0].Env)}, []any{int32(7), int64(30), 0})
}

func TestARestartSendsNothingForAThousandOwnersAtRest(t *testing.T) {
	const owners = 1000
	r := newRig(t)
	var creates errgroup.Group
	creates.SetLimit(8)
	for i := range owners - 1 { // The rig has made one.
		creates.Go(func() error {
			return r.stranger.Create(r.ctx, &corev1.ConfigMap{ObjectMeta: r.meta(fmt.Sprint("owner-", i))})
		})
	}
	r.ok(creates.Wait())

	for _, want := range []int{owners, 0} {
		r.reconnect()
		all := informer.NewFiltered(r.client, informer.Filter[*corev1.ConfigMap]{Namespace: r.namespace})
		children := informer.NewChildren[*appsv1.Deployment](r.client, r.namespace)
		q := queue.New("owners", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
			owner, d := must(all.Get(key)), deployment()
			d.Name = owner.Name
			if _, err := children.Ensure(ctx, owner, d); err != nil {
				return err
			}
			return children.Prune(ctx, owner, d.Name)
		}), queue.WithWorkers(8))
		all.AddEventHandler(handler.ObjectHandler(q.AddObject))
		r.takeRequests()
		start, stop := time.Now(), r.start(q)
		r.ok(q.WaitIdle(r.ctx))
		t.Logf("with %d children to create, all owners were reconciled in %v", want, time.Since(start).Round(time.Millisecond))
		r.equal(len(must(children.Fetch(r.ctx, r.owner))), 1)
		stop()
		requests := r.takeRequests()
		// The only other requests fill the cache of owners.
		r.equal([]any{strings.Count(requests, "PATCH"), len(strings.Fields(requests)) < want+5}, []any{want, true})
	}
}

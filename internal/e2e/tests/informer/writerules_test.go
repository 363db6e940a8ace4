package informer_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/internal/randomedit"
)

// widgetsAs returns a running informer that holds the rig's widgets in another Go type.
func widgetsAs[T informer.Object](r *rig) *informer.Informer[T] {
	s := runtime.NewScheme()
	s.AddKnownTypeWithName(r.widgets().GroupVersion().WithKind("Widget"), reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T))
	r.client = must(informer.NewClient(r.proxy.Config(), informer.WithScheme(s)))(r.t)
	widgets := watch[T](r)
	r.start()
	return widgets
}

func awaitWidget[T informer.Object](r *rig, widgets *informer.Informer[T], name string) (obj T) {
	r.await(name+" is cached", func() bool {
		obj = must(widgets.Get(r.key(name)))(r.t)
		return !reflect.ValueOf(obj).IsNil()
	})
	return obj
}

// stored returns a member of a widget, as the server's JSON.
func (r *rig) stored(name, member string) string {
	return string(must(json.Marshal(must(r.theirWidgets().Get(r.ctx, name, metav1.GetOptions{}))(r.t).Object[member]))(r.t))
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestModifyAndUpdateStoreWhatACompleteTypeWould(t *testing.T) {
	const seeds = 120
	r := anyMode(t)
	r.installWidgets()
	widgets, refused := widgetsAs[*randomedit.Object](r), 0
	for seed := range uint64(seeds) {
		c, name := randomedit.New(seed, reflect.TypeFor[randomedit.Spec]()), fmt.Sprint("w", seed)
		r.putWidget(name, string(c.Stored))
		obj := awaitWidget(r, widgets, name)
		var err error
		if seed%4 > 0 {
			_, err = widgets.Modify(r.ctx, obj, func(obj *randomedit.Object) { c.Edit(&obj.Spec) })
		} else {
			c.Edit(&obj.Spec)
			_, err = widgets.Update(r.ctx, obj)
		}
		if err != nil && strings.Contains(err.Error(), "Go type does not") && strings.Contains(string(c.Stored), `"unknown"`) {
			refused++
			continue
		}
		check(t, err)
		check(t, c.Check(json.RawMessage(r.stored(name, "spec"))))
	}
	t.Logf("%d of %d edits were refused", refused, seeds)
	equal(t, "most were stored", refused < seeds/3, true)
}

// A Gadget is newer than strictSchema, which lacks its Backup, and older, which has credentials.
type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Backup struct {
			Schedule string `json:"schedule,omitempty"`
		} `json:"backup"`
		Size  int `json:"size,omitempty"`
		Hosts []struct {
			Host string `json:"host"`
		} `json:"hosts,omitempty"`
	} `json:"spec"`
	Status struct {
		Ready int    `json:"ready"`
		Phase string `json:"phase,omitempty"`
	} `json:"status,omitzero"`
}

func (g *Gadget) DeepCopyObject() runtime.Object {
	c := *g
	g.DeepCopyInto(&c.ObjectMeta)
	c.Spec.Hosts = append(c.Spec.Hosts[:0:0], g.Spec.Hosts...)
	return &c
}

const strictSchema = `
type: object
properties:
  spec:
    type: object
    properties:
      size: {type: integer}
      hosts: {type: array, items: {type: object, properties: {host: {type: string}, credentials: {type: string}}}}
  status: {type: object, required: [ready], properties: {ready: {type: integer}, phase: {type: string}}}
`

func (r *rig) installGadgets() *informer.Informer[*Gadget] {
	var schema apiextv1.JSONSchemaProps
	check(r.t, yaml.UnmarshalStrict([]byte(strictSchema), &schema))
	r.installWidgetsAs(apiextv1.NamespaceScoped, schema)
	return widgetsAs[*Gadget](r)
}

func TestAWriteThatTheServerWouldPartlyDropIsAnError(t *testing.T) {
	r := anyMode(t)
	gadgets := r.installGadgets()
	g := must(gadgets.Create(r.ctx, &Gadget{ObjectMeta: r.meta("g")}))(t) // Its backup is {}.
	g = must(gadgets.Modify(r.ctx, g, func(g *Gadget) { g.Spec.Size = 1 }))(t)
	g = must(gadgets.Update(r.ctx, g))(t)

	schedule := func(g *Gadget) { g.Spec.Backup.Schedule = "daily" }
	says(t, errorOf(gadgets.Modify(r.ctx, g, schedule)), "would drop spec.backup")
	says(t, errorOf(gadgets.Modify(r.ctx, g, func(g *Gadget) { g.Status.Ready = 1 })), "use ModifyStatus")
	says(t, errorOf(gadgets.ModifyStatus(r.ctx, g, func(g *Gadget) { g.Labels = map[string]string{"k": "v"} })), "to the metadata")
	must(gadgets.Modify(r.ctx, g, schedule, informer.AllowUnknown()))(t)
	schedule(g)
	says(t, errorOf(gadgets.Update(r.ctx, g)), "would drop spec.backup")
	g.ObjectMeta = r.meta("other")
	says(t, errorOf(gadgets.Create(r.ctx, g)), "would drop spec.backup")

	deployments, pods := informer.NewWriter[*appsv1.Deployment](r.client), informer.NewWriter[*corev1.Pod](r.client)
	label := map[string]string{"k": "v"}
	must(pods.ModifyStatus(r.ctx, must(pods.Create(r.ctx, r.pod("a", "")))(t), func(p *corev1.Pod) { p.Labels = label }))(t)
	d := must(deployments.Create(r.ctx, r.deployment("a")))(t)
	says(t, errorOf(deployments.ModifyStatus(r.ctx, d, func(d *appsv1.Deployment) { d.Labels = label })), "dropped the change to metadata.labels")
}

func TestAFirstStatusIsStoredWithItsRequiredZeros(t *testing.T) {
	r := anyMode(t)
	gadgets := r.installGadgets()
	for name, want := range map[string]string{"zeros": `{"ready":0}`, "new": `{"phase":"new","ready":0}`} {
		r.putWidget(name, "{}")
		must(gadgets.ModifyStatus(r.ctx, awaitWidget(r, gadgets, name), func(g *Gadget) { g.Status.Phase = strings.TrimPrefix(name, "zeros") }))(t)
		equal(t, "the status", r.stored(name, "status"), want)
	}
}

func TestAReplacedItemDoesNotInheritUnknownFields(t *testing.T) {
	r := anyMode(t)
	gadgets := r.installGadgets()
	r.putWidget("g", "{hosts: [{host: old, credentials: x}]}")
	says(t, errorOf(gadgets.Modify(r.ctx, awaitWidget(r, gadgets, "g"), func(g *Gadget) { g.Spec.Hosts[0].Host = "new" })), "spec.hosts[0] has fields")
}

func TestPatchSparesAnObjectThatHasTakenTheName(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	widgets, maps := informer.NewWriter[*Widget](r.client), informer.NewWriter[*corev1.ConfigMap](r.client)
	oldWidget, oldMap := must(widgets.Create(r.ctx, &Widget{ObjectMeta: r.meta("a")}))(t), r.put(r.configMap("a"))
	check(t, errors.Join(widgets.Delete(r.ctx, oldWidget), maps.Delete(r.ctx, oldMap)))
	r.putWidget("a", "{}")
	r.put(r.configMap("a"))

	message := fmt.Sprintf(`{"apiVersion":%q,"kind":"Widget","metadata":{"name":"a"},"spec":{"size":1},"status":{"message":"m"}}`, r.widgets().GroupVersion())
	for pt, patch := range map[types.PatchType]string{
		types.MergePatchType: message, types.ApplyPatchType: message, types.JSONPatchType: `[{"op":"add","path":"/spec","value":{"size":1}},{"op":"add","path":"/status","value":{"message":"m"}}]`,
	} {
		for _, subresource := range []string{"", "status"} {
			if _, err := widgets.Patch(r.ctx, oldWidget, pt, []byte(patch), informer.Subresource(subresource), informer.FieldManager("me")); !apierrors.IsConflict(err) {
				t.Errorf("%s to %q = %v, want a conflict", pt, subresource, err)
			}
		}
	}
	equal(t, "the newcomer's status", r.stored("a", "status"), "null")
	if _, err := maps.Patch(r.ctx, oldMap, types.StrategicMergePatchType, []byte(`{"data":{"k":"ours"}}`)); !apierrors.IsConflict(err) {
		t.Errorf("a strategic patch = %v, want a conflict", err)
	}
}

// The server has no garbage collector, so a Job whose Pods are to be orphaned would stay, with
// the finalizer that asks for that.
func TestDeletingAJobDoesNotOrphanItsPods(t *testing.T) {
	r := anyMode(t)
	jobs, job := informer.NewWriter[*batchv1.Job](r.client), &batchv1.Job{ObjectMeta: r.meta("a")}
	job.Spec.Template.Spec = r.pod("", "").Spec
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	check(t, jobs.Delete(r.ctx, must(jobs.Create(r.ctx, job))(t)))
	if left := must(jobs.GetLive(r.ctx, r.key("a")))(t); left != nil {
		t.Errorf("the Job stays, with the finalizers %v", left.Finalizers)
	}
}

// quotingPolicy refuses, and warns of, the Secrets that ask for it, in words that quote them.
var quotingPolicy = map[string]string{"validatingadmissionpolicies": `
kind: ValidatingAdmissionPolicy
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [secrets]}]
    objectSelector: {matchLabels: {refuse: policy}}
  validations: [{expression: "false", messageExpression: "'it holds ' + string((object == null ? oldObject : object).data.k)"}]
`, "validatingadmissionpolicybindings": `
kind: ValidatingAdmissionPolicyBinding
spec: {policyName: quoting, validationActions: [Deny]}
`}

func TestNoRefusalQuotesASecret(t *testing.T) {
	harness.Require(t, 30, "ValidatingAdmissionPolicies")
	const mark = "hunter2hunter2"
	encoded := base64.StdEncoding.EncodeToString([]byte(mark))
	r := anyMode(t)
	for resource, text := range quotingPolicy {
		u := new(untyped)
		check(t, yaml.Unmarshal([]byte(text+"apiVersion: admissionregistration.k8s.io/v1\nmetadata: {name: quoting}"), u))
		must(r.dynamic.Resource(schema.GroupVersionResource{Group: "admissionregistration.k8s.io", Version: "v1", Resource: resource}).Create(r.ctx, u, metav1.CreateOptions{}))(t)
	}
	secretResource := corev1.SchemeGroupVersion.WithResource("secrets")
	secrets, theirs := informer.NewDynamicWriter(r.client, secretResource), r.dynamic.Resource(secretResource).Namespace(r.namespace)
	ctx := klog.NewContext(r.ctx, funcr.New(func(_, line string) { r.logs.add(line) }, funcr.Options{Verbosity: 10}))
	secret := func(name, extra string) *untyped {
		u := &untyped{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"k": encoded}}}
		var more map[string]any
		check(t, yaml.Unmarshal([]byte(strings.ReplaceAll(extra, "MARK", mark)), &more))
		maps.Copy(u.Object, more)
		u.SetNamespace(r.namespace)
		u.SetName(name)
		return u
	}
	stored := must(secrets.Create(ctx, secret("a", "{immutable: true}")))(t)
	r.await("the policy is in force", func() bool {
		return errorOf(theirs.Create(r.ctx, secret("b", "{metadata: {labels: {refuse: policy}}}"), metav1.CreateOptions{DryRun: []string{"All"}})) != nil
	})

	refusals, quoted := 0, 0
	for _, fault := range []string{
		"{metadata: {labels: {k: 1}}}", "{metadata: {labels: {k: MARK/}}}", "{metadata: {labels: {refuse: policy}}}", "{metadata: {annotations: [MARK]}}",
		"{data: {k: MARK!}}", "{data: {a/b: aGk=}}", "{data: MARK}", "{stringData: {k: [MARK]}}", "{type: MARK}", "{extra: MARK}", "{immutable: MARK}",
		"{type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: MARK}}", "{stringData: {k: " + strings.Repeat(mark, 80_000) + "}}",
	} {
		u := secret("a", fault)
		body := must(json.Marshal(u))(t)
		errs := []error{
			errorOf(secrets.Create(ctx, secret("b", fault), informer.DryRun())), errorOf(secrets.Update(ctx, u)), errorOf(secrets.Apply(ctx, u, "me")),
			errorOf(secrets.Patch(ctx, stored, types.MergePatchType, body)), errorOf(secrets.Patch(ctx, stored, types.StrategicMergePatchType, body)),
			errorOf(secrets.Patch(ctx, stored, types.JSONPatchType, fmt.Appendf(nil, `[{"op":"test","path":"/data","value":%s}]`, body))),
			errorOf(secrets.Modify(ctx, stored, func(s *untyped) { s.Object = u.DeepCopy().Object })),
		}
		for _, err := range errs {
			refusal, _ := errors.AsType[*apierrors.StatusError](err)
			if text := fmt.Sprintf("%+v %s %s", err, must(json.Marshal(refusal))(t), r.logs.take()); strings.Contains(text, mark) || strings.Contains(text, encoded) {
				t.Errorf("%.100s: %.1000s", fault, text)
			}
			if err != nil {
				refusals++
			}
		}
		if _, err := theirs.Patch(r.ctx, "a", types.MergePatchType, body, metav1.PatchOptions{FieldValidation: "Strict"}); strings.Contains(fmt.Sprint(err), mark) || strings.Contains(fmt.Sprint(err), encoded) {
			quoted++
		}
	}
	t.Logf("%d writes were refused; client-go's errors quote the Secret for %d of the faults", refusals, quoted)
	if refusals < 80 || quoted < 5 {
		t.Error("the server refused or quoted too little for the test to mean much")
	}
}

package apiserver_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

// kindOf returns a client for the namespaced kind of obj.
func (f *fixture) kindOf(obj *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return f.dynamic.Resource(resource).Namespace(ns)
}

func TestInvalidObjectsAreRefused(t *testing.T) {
	const cm, service = "apiVersion: v1, kind: ConfigMap, ", "apiVersion: v1, kind: Service, "
	const cronJob = "apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {jobTemplate: {spec: "
	const controller = "apiVersion: v1, kind: ReplicationController, metadata: {name: a}, spec: "
	serve(t, withWidgets, func(t *testing.T, f *fixture) {
		for text, field := range map[string]string{
			cm + "metadata: {name: My_Config}":                                                                   "metadata.name",
			cm + "metadata: {name: " + strings.Repeat("a", 300) + "}":                                            "metadata.name",
			cm + "metadata: {name: a, labels: {k: a/b}}":                                                         "metadata.labels",
			cm + "metadata: {name: a, ownerReferences: [{apiVersion: v1, name: a, uid: u}]}":                     "kind",
			cm + "metadata: {name: a, finalizers: [plain]}":                                                      "metadata.finalizers[0]",
			cm + "metadata: {name: a}, data: {a/b: v}":                                                           "data[a/b]",
			cm + "metadata: {name: a}, data: {k: v}, binaryData: {k: dg==}":                                      "data[k]",
			cronJob + "{template: {metadata: {labels: {k: a/b}}}}}}":                                             "spec.jobTemplate.spec.template.metadata.labels",
			controller + "{selector: {k: v}, template: {metadata: {labels: {k: w}}}}":                            "spec.template.metadata.labels",
			service + "metadata: {name: a.b}":                                                                    "metadata.name",
			service + "metadata: {name: a}, spec: {ports: [{port: 1, name: a}, {port: 2}]}":                      "spec.ports[1].name",
			"apiVersion: example.com/v1, kind: Widget, metadata: {name: My_Config}":                              "metadata.name",
			"apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, spec: {selector: {matchLabels: {k: v}}}": "spec.template.metadata.labels",
		} {
			obj := object("{" + text + "}")
			invalid(t, errOf(f.kindOf(obj).Create(t.Context(), obj, create)), field)
		}
		role := object("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: 'system:My_Role'}}")
		must(f.kindOf(role).Create(t.Context(), role, create))
	})
}

func TestImmutableFieldsCannotChange(t *testing.T) {
	for _, c := range []struct{ object, allowed, refused, field string }{
		{deployment, "spec: {replicas: 2}", "spec: {selector: {matchLabels: {k: w}}, template: {metadata: {labels: {k: w}}}}", "spec.selector"},
		{"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", "{immutable: true, data: {k: v}}", "data: {k: w}", "data"},
		{"{apiVersion: v1, kind: Secret, metadata: {name: a}}", "type: Opaque", "type: example.com/other", "type"},
		{"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}}", "spec: {volumeName: a}", "spec: {volumeName: b}", "spec.volumeName"},
		{"{apiVersion: v1, kind: Service, metadata: {name: a}}", "spec: {clusterIP: 10.0.0.1}", "spec: {clusterIP: None}", "spec.clusterIP"},
		{"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: c}]}}", "spec: {containers: [{name: c, image: i}]}", "spec: {nodeName: node}", "spec"},
		{"{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, roleRef: {kind: Role, name: a}}", "subjects: [{kind: User, name: a}]", "roleRef: {name: b}", "roleRef.name"},
	} {
		serve(t, holding(c.object), func(t *testing.T, f *fixture) {
			edit := func(text string) error {
				return errOf(f.kindOf(object(c.object)).Patch(t.Context(), "a", types.MergePatchType, must(yaml.YAMLToJSON([]byte(text))), patch))
			}
			check(edit(c.allowed))
			invalid(t, edit(c.refused), c.field)
		})
	}
}

func TestADryRunCreateMayHaveAVersion(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		cm := configMap("a")
		cm.ResourceVersion = "5"
		must(f.maps.Create(t.Context(), cm, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
		refused(t, 500, errOf(f.maps.Create(t.Context(), cm, create)))
	})
}

func TestEventsCanBeSelectedByWhatTheyRegard(t *testing.T) {
	const event = `{apiVersion: events.k8s.io/v1, kind: Event, metadata: {generateName: e-}, eventTime: '2020-01-01T00:00:00.000000Z', type: Normal,
 action: Act, reason: Why, reportingController: example.com/c, reportingInstance: i, regarding: {namespace: ` + ns + `, name: `
	serve(t, holding(event+"a}}", event+"b}}"), func(t *testing.T, f *fixture) {
		equal(t, "selected", len(must(f.typed.EventsV1().Events(ns).List(t.Context(), metav1.ListOptions{FieldSelector: "regarding.name=a"})).Items), 1)
	})
}

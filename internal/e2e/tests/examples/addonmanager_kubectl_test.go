package examples

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// addonEdits has each object's manifest before and after an edit.
var addonEdits = [][2]string{
	{addonDeployment("variable", "", `env: [{name: A, value: a}, {name: B, value: b}]`), addonDeployment("variable", "", `env: [{name: A, value: a}]`)},
	{addonDeployment("probe", "", `livenessProbe: {httpGet: {port: 80}}`), addonDeployment("probe", "", `livenessProbe: {exec: {command: [ok]}}`)},
	{addonDeployment("recreate", "", ""), addonDeployment("recreate", "strategy: {type: Recreate},", "")},
	{addonDeployment("rolling", "strategy: {type: Recreate},", ""), addonDeployment("rolling", "", "")},
	{addonDeployment("twice", "", addonRepeats+", args: [old]"), addonDeployment("twice", "minReadySeconds: 3,", addonRepeats)},
	{addonService("port", "{name: http, port: 80}"), addonService("port", "{name: http, port: 81}")},
	{addonService("unnamed", "{port: 80}"), addonService("unnamed", "{port: 81}")},
	{addonConfigMap("keys", "{a: b, c: d}"), addonConfigMap("keys", "{a: e}")},
}

const addonRepeats = `env: [{name: P, value: a}, {name: P, value: "$(P):b"}], ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}]`

func addonDeployment(name, spec, container string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, @}
spec: {%s selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: "i:1", %s}]}}}
`, name, spec, container)
}

func addonService(name, port string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Service\nmetadata: {name: %s, @}\nspec: {clusterIP: None, ports: [%s]}\n", name, port)
}

func addonConfigMap(name, data string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, @}\ndata: %s\n", name, data)
}

func inAddonNamespace(namespace, manifests string) string {
	return strings.ReplaceAll(manifests, "@", "namespace: "+namespace+", @")
}

// kubectl runs a command on manifests that are not in the folder.
func (a addonAdmin) kubectl(mode, manifests string, args ...string) {
	a.t.Helper()
	a.dir = a.t.TempDir()
	a.save("file", mode, manifests)
	a.s.Kubectl(a.t, append(args, "-f", a.dir)...)
}

// contents returns the labels, spec and data of the addons in a namespace.
func (a addonAdmin) contents(namespace string) map[string][]any {
	a.t.Helper()
	var list unstructured.UnstructuredList
	err := json.Unmarshal([]byte(a.s.Kubectl(a.t, "get", "-n", namespace, "deployments,services,configmaps", "-l", "addonmanager.kubernetes.io/mode", "-o", "json")), &list)
	if err != nil || len(list.Items) == 0 {
		a.t.Fatalf("%s has %d addons: %v", namespace, len(list.Items), err)
	}
	byName := map[string][]any{}
	for _, obj := range list.Items {
		byName[obj.GetName()] = []any{obj.GetLabels(), obj.Object["spec"], obj.Object["data"]}
	}
	return byName
}

func (a addonAdmin) expectAlike(reference string, namespaces ...string) {
	a.t.Helper()
	want := a.contents(reference)
	for _, namespace := range namespaces {
		if diff := cmp.Diff(want, a.contents(namespace)); diff != "" {
			a.t.Errorf("-%s +%s:\n%s", reference, namespace, diff)
		}
	}
}

// expectRest checks that another run stores nothing, not even in managedFields.
func (a addonAdmin) expectRest() {
	a.t.Helper()
	versions := func() string {
		return a.s.Kubectl(a.t, "get", "-A", "deployments,services,configmaps", "-l", "addonmanager.kubernetes.io/mode", "-o", "custom-columns=:metadata.namespace,:metadata.name,:metadata.resourceVersion")
	}
	a.once(0) // takes over the fields that the run before did not send as an apply
	before := versions()
	a.once(0)
	if diff := cmp.Diff(before, versions()); diff != "" {
		a.t.Errorf("versions at rest:\n%s", diff)
	}
}

func (a addonAdmin) createNamespaces(names ...string) {
	a.t.Helper()
	for _, name := range names {
		a.s.Kubectl(a.t, "create", "namespace", name)
	}
}

func TestWhatAddonsLeaveOnTheServer(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Listing)
	for name, test := range map[string]func(addonAdmin){
		"edits":            addonEditsMatchKubectl,
		"files":            addonFilesMatchKubectl,
		"repeats":          addonRepeatsComeAndGo,
		"RBAC":             addonRBACMatchesKubectl,
		"a mistyped field": addonWithAMistypedFieldIsRefused,
		"other folders":    addonFoldersPruneOnlyTheirOwn,
		"the release":      addonsOfTheReleaseCarryOver,
	} {
		t.Run(name, func(t *testing.T) { test(addonAdmin{t, s, t.TempDir()}) })
	}
}

// Each namespace is named for what first made its objects. kubectl alone serves "reference".
func addonEditsMatchKubectl(a addonAdmin) {
	var before, after string
	for _, edit := range addonEdits {
		before, after = before+edit[0], after+edit[1]
	}
	origins := []string{"reconcile", "ensure-exists", "apply", "create", "server-side"}
	a.createNamespaces(append(origins, "reference")...)
	a.kubectl("Reconcile", inAddonNamespace("reference", before)+inAddonNamespace("apply", before), "apply")
	a.kubectl("EnsureExists", inAddonNamespace("create", before), "create")
	withoutRepeats := strings.Replace(before, addonRepeats+", ", "", 1) // which server-side apply refuses
	a.kubectl("Reconcile", inAddonNamespace("server-side", withoutRepeats), "apply", "--server-side")
	a.save("reconcile", "Reconcile", inAddonNamespace("reconcile", before))
	a.save("ensure-exists", "EnsureExists", inAddonNamespace("ensure-exists", before))
	a.once(0)

	for _, origin := range origins {
		a.save(origin, "Reconcile", inAddonNamespace(origin, before))
	}
	a.once(0)
	a.expectAlike("reference", origins...)

	for _, namespace := range append(origins, "reference") { // what others set must stay
		a.s.Kubectl(a.t, "patch", "-n", namespace, "deployments", "variable", "twice", "recreate", "-p",
			`{"spec": {"replicas": 5, "template": {"spec": {"containers": [{"name": "c", "workingDir": "/theirs"}]}}}}`)
	}
	a.kubectl("Reconcile", inAddonNamespace("reference", after), "apply")
	for _, origin := range origins {
		a.save(origin, "Reconcile", inAddonNamespace(origin, after))
	}
	a.once(0, "-dry-run")
	a.once(0)
	a.expectAlike("reference", origins...)
	a.expectRest()
}

func addonFilesMatchKubectl(a addonAdmin) {
	const head = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "emoji", "namespace": "NS", "labels": {"addonmanager.kubernetes.io/mode": "Reconcile"}}`
	marked := func(name string) string { return "\ufeff" + addonConfigMap(name, "{a: b}")[len("---\n"):] + "---\n" }
	files := map[string]string{
		"unended":  addonConfigMap("unended", "\n  text: |") + "    line",
		"emoji":    head + `, "data": {"text": "\ud83d\ude00"}}`,
		"joined":   marked("one") + marked("two"),
		"repeated": addonConfigMap("repeated", "{a: first, a: last}"),
		"kindless": "apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: item, @}, data: {a: b}}]",
		"modeless": addonConfigMap("beside", "{a: b}") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: modeless, namespace: NS}}",
		"values":   addonDeployment("values", "paused: yes, replicas: 010, minReadySeconds: 0x1f,", "args: [2024-01-02, 1.2.3, 12:30]"),
	}
	reference := addonAdmin{a.t, a.s, a.t.TempDir()}
	a.createNamespaces("files", "files-reference")
	for name, content := range files {
		a.save(name, "Reconcile", strings.ReplaceAll(inAddonNamespace("NS", content), "NS", "files"))
		reference.save(name, "Reconcile", strings.ReplaceAll(inAddonNamespace("NS", content), "NS", "files-reference"))
	}
	a.s.Kubectl(a.t, "apply", "-f", reference.dir, "-l", "addonmanager.kubernetes.io/mode")
	a.once(0)
	a.expectAlike("files-reference", "files")
}

// A list with repeats is stored as written, so the reference is a new object from each manifest.
func addonRepeatsComeAndGo(a addonAdmin) {
	a.createNamespaces("repeats", "repeats-reference")
	for _, container := range []string{
		`env: [{name: P, value: a}, {name: Q, value: q}]`,
		addonRepeats,
		strings.Replace(addonRepeats, ":b", ":c", 1),
		`env: [{name: P, value: d}], ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80, protocol: UDP}]`,
		addonRepeats,
		"",
	} {
		manifest := addonDeployment("web", "", container)
		a.kubectl("Reconcile", inAddonNamespace("repeats-reference", manifest), "replace", "--force")
		a.save("web", "Reconcile", inAddonNamespace("repeats", manifest))
		a.once(0)
		a.expectAlike("repeats-reference", "repeats")
	}
}

func addonRBACMatchesKubectl(a addonAdmin) {
	const manifests = `---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAME, @}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}
rules: []
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME-one, @}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME-two, @}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: NAME, @}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ROLE}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: someone}]
`
	fill := func(name, role string) string {
		return strings.NewReplacer("NAME", name, "ROLE", role).Replace(manifests)
	}
	stored := func(name string) string {
		return a.s.Kubectl(a.t, "get", "clusterrole/"+name, "clusterrolebinding/"+name, "-o", "jsonpath={.items[*]['rules','roleRef','subjects']}")
	}
	// An aggregated role can gain any rule, so it takes the right to escalate.
	a.kubectl("", `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: escalate},
 rules: [{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [escalate]}]}`, "create")
	a.s.Kubectl(a.t, "create", "clusterrolebinding", "escalate", "--clusterrole=escalate", "--serviceaccount="+harness.ExampleNamespace+":addonmanager")
	a.kubectl("Reconcile", fill("reference", "reference-one"), "auth", "reconcile")
	a.save("rbac", "Reconcile", fill("addon", "addon-one"))
	a.once(0)

	// The server has no controller that aggregates, so the test writes what it would.
	a.s.Kubectl(a.t, "patch", "clusterroles", "addon", "reference", "--type=merge", "-p", `{"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}`)
	a.kubectl("Reconcile", fill("reference", "addon-two"), "auth", "reconcile")
	a.save("rbac", "Reconcile", fill("addon", "addon-two"))
	a.once(0)
	want := stored("reference")
	if got := stored("addon"); got != want || !strings.Contains(got, "pods") || !strings.Contains(got, "addon-two") {
		a.t.Errorf(" got %s\nwant %s", got, want)
	}

	a.save("rbac", "Reconcile", fill("addon", "cluster-admin"))
	a.once(1)
	if got := stored("addon"); got != want {
		a.t.Errorf("a role that it may not bind left %s", got)
	}
}

func addonWithAMistypedFieldIsRefused(a addonAdmin) {
	a.save("typo", "EnsureExists", addonDeployment("typo", "replicaz: 3,", ""))
	log := a.once(1)
	if got := a.s.Kubectl(a.t, "get", "-n", "default", "deployment/typo", "--ignore-not-found"); got != "" || !strings.Contains(log, "replicaz") {
		a.t.Errorf("got %q, and the log:\n%s", got, log)
	}
}

func addonFoldersPruneOnlyTheirOwn(a addonAdmin) {
	a.save("secret", "Reconcile", "{apiVersion: v1, kind: Secret, metadata: {name: first, @}}")
	a.once(0)
	second := addonAdmin{a.t, a.s, a.t.TempDir()}
	second.save("other", "Reconcile", addonConfigMap("second", "{}"))
	second.once(0)
	if err := os.Remove(filepath.Join(a.dir, "secret.yaml")); err != nil {
		a.t.Fatal(err)
	}
	a.once(1)
	a.s.Kubectl(a.t, "get", "-n", "default", "secret/first", "configmap/second") // fails if one is gone
}

func addonsOfTheReleaseCarryOver(a addonAdmin) {
	release := harness.Path(a.t, "examples", "addonmanager", "testdata", "release")
	a.restore(filepath.Join(release, "stored.yaml"))
	manifests, err := os.ReadFile(filepath.Join(release, "addons", "addons.yaml"))
	if err != nil {
		a.t.Fatal(err)
	}
	expect := func(object, path, want string) {
		a.t.Helper()
		if got := a.s.Kubectl(a.t, "get", "-n", "default", object, "--ignore-not-found", "-o", "jsonpath={"+path+"}"); got != want {
			a.t.Errorf("%s has %s = %q, want %q", object, path, got, want)
		}
	}
	const template = ".spec.template"
	before := a.s.Kubectl(a.t, "get", "-n", "default", "deployment/web", "-o", "jsonpath={"+template+"}")
	a.save("addons", "", string(manifests))
	if log := a.once(0); !strings.Contains(log, `no folder's mark" object="ConfigMap default/retired"`) {
		a.t.Errorf("the log does not name what is left alone:\n%s", log)
	}
	expect("deployment/web", template, before) // so no Pod restarts

	a.save("addons", "", strings.NewReplacer(", {name: OLD, value: b}", "", "name: login", "name: renamed").Replace(string(manifests)))
	a.once(0)
	expect("deployment/web", ".spec.template.spec.containers[0].env[*].name", "KEPT")
	expect("secret/login", ".kind", "")
	expect("configmap/retired", ".data.value", "shipped")
	expect("configmap/limits", ".data.max", "1")
}

// restore creates the objects of a list with their managedFields, which a create alone replaces.
func (a addonAdmin) restore(path string) {
	var list unstructured.UnstructuredList
	data, err := os.ReadFile(path)
	if err := errors.Join(err, yaml.Unmarshal(data, &list)); err != nil {
		a.t.Fatal(err)
	}
	for _, obj := range list.Items {
		owners, err1 := json.Marshal(map[string]any{"metadata": map[string]any{"managedFields": obj.GetManagedFields()}})
		obj.SetResourceVersion("")
		manifest, err2 := obj.MarshalJSON()
		if err := errors.Join(err1, err2); err != nil {
			a.t.Fatal(err)
		}
		a.kubectl("", string(manifest), "create")
		a.kubectl("", string(manifest), "patch", "--type=merge", "-p", string(owners))
	}
}

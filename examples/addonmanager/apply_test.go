package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconq/reconq/informer/informertest"
)

const rbacV1 = "rbac.authorization.k8s.io/v1"

func deployment(spec, container string) string {
	return addon("apps/v1", "Deployment", "web", "spec: {"+spec+` selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web, `+container+"}]}}}")
}

func binding(role string) string {
	return addon(rbacV1, "RoleBinding", "b", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "+role+"}")
}

// create stores a manifest in the default namespace, as another program.
func (r *rig) create(manager, manifest string) {
	obj := &object{}
	succeed(yaml.Unmarshal([]byte(manifest), obj))
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	must(r.client(resource).Create(r.t.Context(), obj, metav1.CreateOptions{FieldManager: manager}))
}

func (r *rig) expectVariables(want string) {
	r.t.Helper()
	containers, _, _ := unstructured.NestedSlice(r.get(deployments, "web").Object, "spec", "template", "spec", "containers")
	env, _ := fieldsOf(containers[0])["env"].([]any)
	var got []string
	for _, variable := range env {
		got = append(got, nameOf(variable)+"="+fieldsOf(variable)["value"].(string))
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("the variables are %v, want %s", got, want)
	}
}

func TestAVariableLeavesWithItsManifestWhoeverFirstAppliedIt(t *testing.T) {
	first := deployment("", "env: [{name: A, value: a}, {name: B, value: b}]")
	for _, manager := range []string{"kubectl-client-side-apply", "kubectl-create", fieldManager} {
		withRig(t, func(r *rig) {
			r.create(manager, ensured(first))
			r.save("a.yaml", deployment("", "env: [{name: A, value: a}]"))
			r.expectOnce(true, "Took over")
			r.expectVariables("A=a")
		})
	}
}

func TestWhatSomeoneCreatedOutsideAnAddonKeepsItsOwnFields(t *testing.T) {
	withRig(t, func(r *rig) {
		r.create("kubectl-create", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {theirs: x}}")
		r.save("a.yaml", configMap("a"))
		r.expectOnce(true)
		r.expectOnce(true)
		r.expectField(configMaps, "a", "data", map[string]any{"theirs": "x", "value": "shipped"})
	})
}

func TestMovingToRecreateDropsTheRollingUpdateThatItDidNotSet(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", deployment("", ""))
		r.start()
		r.edit(deployments, "web", `{"spec": {"strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}}}`)
		r.save("a.yaml", deployment("strategy: {type: Recreate},", ""))
		r.expectField(deployments, "web", "spec.strategy", map[string]any{"type": "Recreate"})
	})
}

func TestAVariableThatIsGivenTwiceIsStoredTwice(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, step := range [][2]string{
			{"{name: P, value: a}, {name: P, value: b}", "P=a P=b"},
			{"{name: P, value: a}, {name: P, value: c}", "P=a P=c"},
			{"{name: Q, value: q}", "Q=q"},
		} {
			r.save("a.yaml", deployment("", "env: ["+step[0]+"]"))
			r.dryRun = true
			r.expectOnce(true, "Would")
			r.dryRun = false
			r.expectOnce(true)
			r.expectVariables(step[1])
		}
	})
}

func TestABindingIsReplacedForANewRoleUnlessTheServerRefusesTheNewOne(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("roles.yaml", addon(rbacV1, "Role", "one"), addon(rbacV1, "Role", "two"))
		r.save("a.yaml", binding("one"))
		r.expectOnce(true)
		r.save("a.yaml", binding("two"))
		lift := r.Fail(informertest.Fault{Verb: "create", Err: apierrors.NewForbidden(roleBindings.GroupResource(), "b", errors.New("no"))})
		r.expectOnce(false)
		r.expectDeletes()
		lift()
		r.expectOnce(true, "Replaced")
		r.expectField(roleBindings, "b", "roleRef.name", "two")
	})
}

func TestAggregatedRulesStay(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", addon(rbacV1, "ClusterRole", "a", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}", "rules: []"))
		r.start()
		r.edit(clusterRoles, "a", `{"rules": [{"nonResourceURLs": ["/a"], "verbs": ["get"]}]}`)
		r.expectField(clusterRoles, "a", "rules", []any{map[string]any{"nonResourceURLs": []any{"/a"}, "verbs": []any{"get"}}})
	})
}

func TestAnObjectWithNoModeIsNeitherAppliedNorPrunedAndHoldsUpNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		modeless := func(manifest string) string { return strings.Replace(manifest, "mode", "mood", 1) }
		r.save("a.yaml", configMap("lost"), configMap("dns"))
		r.expectOnce(true)
		r.save("a.yaml", modeless(configMap("lost")), modeless(addon("v1", "Secret", "dns")), configMap("new"))
		r.expectOnce(true, "Skipped an object", "a.yaml: document 2")
		r.expectDeletes("configmaps default/dns")
		if r.get(configMaps, "new") == nil || r.get(secrets, "dns") != nil {
			r.t.Error("want the new ConfigMap, and no Secret")
		}
	})
}

func TestTheClusterServiceLabelMeansReconcile(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", strings.Replace(configMap("a"), modeLabel+": Reconcile", clusterServiceLabel+`: "true"`, 1))
		r.start()
		r.edit(configMaps, "a", editValue)
		r.expectField(configMaps, "a", "data.value", "shipped")
		r.save("a.yaml", "# nothing")
		r.expectDeletes("configmaps default/a")
	})
}

func TestEachFolderPrunesOnlyWhatItApplied(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", addon("v1", "Secret", "first"), configMap("moved"))
		r.expectOnce(true)
		first := r.dir
		r.dir = r.t.TempDir()
		r.save("a.yaml", configMap("moved"))
		r.expectOnce(true, "Began to share")
		stop := r.start()
		r.edit(secrets, "first", `{"metadata": {"labels": {"an": "event"}}}`)
		r.expectDeletes()
		stop()

		r.id = first
		r.save("a.yaml", "# nothing")
		r.expectOnce(true)
		r.expectDeletes("secrets default/first")
	})
}

func TestWhatTheReleaseStoredIsTakenOverIfItIsWantedAndOtherwiseLeft(t *testing.T) {
	withRig(t, func(r *rig) {
		manifests := string(must(os.ReadFile("testdata/release/addons/addons.yaml")))
		r.save("a.yaml", manifests)
		r.expectOnce(true, `no folder's mark object="ConfigMap default/retired"`)
		r.expectVariables("KEPT=a OLD=b")
		r.expectDeletes()

		r.save("a.yaml", strings.NewReplacer(", {name: OLD, value: b}", "", "name: login", "name: renamed").Replace(manifests))
		r.expectOnce(true)
		r.expectVariables("KEPT=a")
		r.expectDeletes("secrets default/login")
	}, informertest.WithFiles("testdata/release/stored.yaml"))
}

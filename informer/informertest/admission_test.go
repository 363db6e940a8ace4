package informertest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/informer/informertest"
)

const siteCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Site, plural: sites}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations: [{rule: self.replicas < 5}]
            properties:
              replicas: {type: integer, default: 1, maximum: 10}
              tls: {type: object, properties: {port: {type: integer, default: 443}}}
          status: {type: object, properties: {replicas: {type: integer}}}
`

func site(name string) *unstructured.Unstructured {
	u := new(unstructured.Unstructured)
	check(yaml.Unmarshal([]byte("{apiVersion: example.com/v1, kind: Site, metadata: {name: "+name+"}, spec: {}}"), u))
	return u
}

func sitesOf(cluster *informertest.Cluster) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(cluster.Config()).Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "sites"}).Namespace("default")
}

// ofSites calls a hook only for Sites.
func ofSites(hook func(informertest.Admission) error) func(informertest.Admission) error {
	return func(a informertest.Admission) error {
		if a.Resource.Resource != "sites" {
			return nil
		}
		return hook(a)
	}
}

func TestEveryCreateAndUpdateIsAdmitted(t *testing.T) {
	var seen []string
	note := func(stage string) func(informertest.Admission) error {
		return func(a informertest.Admission) error {
			seen = append(seen, fmt.Sprintf("%s %s/%s old=%v crd=%v dry=%v", stage, a.Resource.Resource, a.Subresource, a.Old != nil, a.CRD != nil, a.DryRun))
			return nil
		}
	}
	expect := func(calls ...string) {
		t.Helper()
		var want []string
		for _, call := range calls {
			want = append(want, "mutate "+call, "check "+call)
		}
		lines(t, seen, want...)
		seen = nil
	}
	cluster := informertest.NewCluster(t, informertest.WithValidation(note("check")), informertest.WithMutation(note("mutate")),
		informertest.WithFiles(writeFile(t, siteCRD)), informertest.WithObjects(site("seed")))
	expect("customresourcedefinitions/ old=false crd=false dry=false", "sites/ old=false crd=true dry=false")

	ctx, sites := t.Context(), sitesOf(cluster)
	must(sites.Create(ctx, site("a"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
	expect("sites/ old=false crd=true dry=true")
	a := must(sites.Apply(ctx, "a", site("a"), metav1.ApplyOptions{FieldManager: "test"}))
	expect("sites/ old=false crd=true dry=false")
	a = must(sites.Update(ctx, a, metav1.UpdateOptions{}))
	must(sites.UpdateStatus(ctx, a, metav1.UpdateOptions{}))
	must(sites.Patch(ctx, "a", types.MergePatchType, []byte(`{"spec": {"replicas": 2}}`), metav1.PatchOptions{}, "scale"))
	expect("sites/ old=true crd=true dry=false", "sites/status old=true crd=true dry=false", "sites/scale old=true crd=true dry=false")
	check(sites.Delete(ctx, "a", metav1.DeleteOptions{}))
	expect()
}

func TestAMutationsResultIsDefaultedPrunedSplitAndChecked(t *testing.T) {
	var sawDefault int64
	var checked []string
	cluster := informertest.NewCluster(t, informertest.WithFiles(writeFile(t, siteCRD)),
		informertest.WithMutation(ofSites(func(a informertest.Admission) error {
			spec := a.Object.Object["spec"].(map[string]any)
			sawDefault = spec["replicas"].(int64)
			spec["tls"], spec["unknown"], a.Object.Object["status"] = map[string]string{}, 1, map[string]int{"replicas": 3}
			if a.Object.GetName() == "large" {
				spec["replicas"] = 11
			}
			return nil
		})),
		informertest.WithValidation(ofSites(func(a informertest.Admission) error {
			checked = append(checked, fmt.Sprint(a.Object.Object["spec"], a.Object.Object["status"], a.Object.GetUID() != ""))
			a.Object.SetLabels(map[string]string{"lost": "yes"})
			return nil
		})))
	stored := must(sitesOf(cluster).Create(t.Context(), site("a"), metav1.CreateOptions{}))
	_, err := sitesOf(cluster).Create(t.Context(), site("large"), metav1.CreateOptions{})
	lines(t, checked, "map[replicas:1 tls:map[port:443]] <nil> true")
	if sawDefault != 1 || !apierrors.IsInvalid(err) || stored.GetLabels() != nil {
		t.Errorf("the mutation saw %d replicas, its invalid result got %v, and the labels are %v", sawDefault, err, stored.GetLabels())
	}
	if managed := string(stored.GetManagedFields()[0].FieldsV1.Raw); strings.Contains(managed, "tls") {
		t.Errorf("the writer manages what the mutation added: %s", managed)
	}
}

func TestAHooksErrorIsTheAnswerOrElseA403(t *testing.T) {
	refuse := func(a informertest.Admission) error {
		if a.Object.GetName() == "busy" {
			return apierrors.NewTooManyRequests("later", 0)
		}
		return errors.New("not on Fridays")
	}
	for _, option := range []informertest.Option{informertest.WithMutation(refuse), informertest.WithValidation(refuse)} {
		maps := kubernetes.NewForConfigOrDie(informertest.NewCluster(t, option).Config()).CoreV1().ConfigMaps("default")
		_, busy := maps.Create(t.Context(), configMap("busy"), metav1.CreateOptions{})
		_, other := maps.Create(t.Context(), configMap("other"), metav1.CreateOptions{})
		stored := must(maps.List(t.Context(), metav1.ListOptions{})).Items
		if !apierrors.IsTooManyRequests(busy) || !apierrors.IsForbidden(other) || !strings.Contains(other.Error(), "Fridays") || len(stored) > 0 {
			t.Errorf("got %v and %v, and %d were stored", busy, other, len(stored))
		}
		failsWith(t, func(t testing.TB) { informertest.NewCluster(t, option, informertest.WithObjects(configMap("a"))) }, "initial object 0", "Fridays")
	}
	failsWith(t, func(t testing.TB) { informertest.NewCluster(t, informertest.WithMutation(nil)) }, "WithMutation was given nil")
}

func TestAHookMayUseTheClusterAndLosesNoWrite(t *testing.T) {
	var client kubernetes.Interface
	label := func(name string) {
		must(client.CoreV1().ConfigMaps("default").Patch(t.Context(), "a", types.MergePatchType,
			[]byte(`{"metadata": {"labels": {"`+name+`": "yes"}}}`), metav1.PatchOptions{}))
	}
	cluster := informertest.NewCluster(t, informertest.WithObjects(configMap("a")), informertest.WithValidation(func(a informertest.Admission) error {
		if labels := a.Object.GetLabels(); labels["outer"] != "" && labels["inner"] == "" {
			label("inner")
		}
		return nil
	}))
	client = kubernetes.NewForConfigOrDie(cluster.Config())
	label("outer")
	if labels := must(client.CoreV1().ConfigMaps("default").Get(t.Context(), "a", metav1.GetOptions{})).Labels; len(labels) != 2 {
		t.Errorf("got the labels %v", labels)
	}
}

func TestAWriteThatAMutationUndoesChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sites := sitesOf(informertest.NewCluster(t, informertest.WithFiles(writeFile(t, siteCRD)),
			informertest.WithMutation(ofSites(func(a informertest.Admission) error {
				return unstructured.SetNestedField(a.Object.Object, int64(3), "spec", "replicas")
			}))))
		wanted := site("a")
		wanted.Object["spec"] = map[string]any{"replicas": int64(2)}
		first := must(sites.Apply(t.Context(), "a", wanted, metav1.ApplyOptions{FieldManager: "test"}))
		time.Sleep(time.Minute)
		second := must(sites.Apply(t.Context(), "a", wanted, metav1.ApplyOptions{FieldManager: "test"}))
		lines(t, []string{second.GetResourceVersion()}, first.GetResourceVersion())
	})
}

// A logged is a test whose log is kept.
type logged struct {
	testing.TB
	lines []string
}

func (l *logged) Logf(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func TestTheLogSaysOnceThatRulesAreNotEvaluated(t *testing.T) {
	for crd, want := range map[string]int{siteCRD: 1, strings.Replace(siteCRD, "{rule: self.replicas < 5}", "", 1): 0} {
		log := &logged{TB: t}
		informertest.NewCluster(log, informertest.WithFiles(writeFile(t, crd)), informertest.WithObjects(site("a"), site("b")),
			informertest.WithValidation(func(informertest.Admission) error { return nil }))
		if len(log.lines) != want || want > 0 && !strings.Contains(log.lines[0], "cel.WithRules") {
			t.Errorf("got the log %q, want %d lines", log.lines, want)
		}
	}
}

package cel

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/informer/informertest"
)

// The conformance suite, in internal/e2e, compares many more answers with a real server's.

func parse(format string, args ...any) *unstructured.Unstructured {
	u := new(unstructured.Unstructured)
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), u); err != nil {
		panic(err)
	}
	return u
}

func crdWith(rule string) *unstructured.Unstructured {
	return parse(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: disks.example.com},
 spec: {group: example.com, scope: Cluster, names: {kind: Disk, plural: disks}, versions: [{name: v1, served: true, storage: true,
 schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer, x-kubernetes-validations: [{rule: %q}]}}}}}]}}`, rule)
}

// resizer returns a function that sets the size of a Disk in a new cluster.
func resizer(t testing.TB, rule string) func(size int) error {
	cluster := informertest.NewCluster(t, informertest.WithObjects(crdWith(rule)), WithRules())
	disks := dynamic.NewForConfigOrDie(cluster.Config()).Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "disks"})
	return func(size int) error {
		disk := parse("{apiVersion: example.com/v1, kind: Disk, metadata: {name: a}, size: %d}", size)
		_, err := disks.Apply(t.Context(), "a", disk, metav1.ApplyOptions{FieldManager: "test"})
		return err
	}
}

// A silent is a test that must log nothing.
type silent struct{ testing.TB }

func (s silent) Logf(format string, args ...any) { s.Errorf("the log has: "+format, args...) }

func TestAnObjectThatBreaksARuleIsInvalid(t *testing.T) {
	for rule, sizes := range map[string][2]int{"self < 10": {9, 10}, "self >= oldSelf": {5, 4}} {
		resize := resizer(silent{t}, rule)
		if err := resize(sizes[0]); err != nil {
			t.Errorf("%s: %v", rule, err)
		}
		if err := resize(sizes[1]); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "failed rule: "+rule) {
			t.Errorf("%s: got %v", rule, err)
		}
	}
}

func TestARuleThatDoesNotCompileFailsTheWrite(t *testing.T) {
	if err := resizer(t, "self.nothing >")(1); err == nil || !strings.Contains(err.Error(), "rule compile error") {
		t.Errorf("got %v", err)
	}
}

func TestRulesAreCompiledOnceForTheProcess(t *testing.T) {
	compiled := func(rule string) rules {
		r, err := rulesOf(crdWith(rule), "v1")
		if err != nil || r.validator == nil {
			t.Fatalf("got %v and %v", r, err)
		}
		return r
	}
	if first, again, other := compiled("self > 1"), compiled("self > 1"), compiled("self > 2"); first != again || first == other {
		t.Errorf("equal CRDs have the rules %v and %v, and another has %v", first, again, other)
	}
}

func BenchmarkAClusterAndTwoWrites(b *testing.B) {
	for b.Loop() {
		resize := resizer(b, "self >= oldSelf")
		if resize(2) != nil || resize(1) == nil {
			b.Fatal("the rule was not applied")
		}
	}
}

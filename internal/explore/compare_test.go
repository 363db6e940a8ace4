package explore

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconq/reconq/internal/apiserver"
)

// stateOf returns the state with a YAML list's objects.
func stateOf(t *testing.T, text string) *state {
	t.Helper()
	var contents []any
	if err := yaml.Unmarshal([]byte("["+text+"]"), &contents); err != nil {
		t.Fatal(err)
	}
	var objects []apiserver.Stored
	for _, content := range contents {
		objects = append(objects, apiserver.Stored{Object: &unstructured.Unstructured{Object: content.(map[string]any)}})
	}
	generated := generatedNames{}
	generated.add(objects)
	return newState(objects, nil, generated)
}

func TestOnlyDifferencesThatMatterAreShown(t *testing.T) {
	const a = "{kind: Pod, metadata: {name: a}"
	generated := func(suffix, rest string) string {
		return "{kind: Pod, metadata: {name: web-" + suffix + ", generateName: web-}, " + rest + "}"
	}
	observing := func(generation, observed int) string {
		return fmt.Sprintf("{kind: Pod, metadata: {name: a, generation: %d}, status: {conditions: [{observedGeneration: %d}]}}", generation, observed)
	}
	byUID := func(values ...string) string {
		for i, value := range values {
			values[i] = fmt.Sprintf("0a1b2c3d-0000-4000-8000-%012d: '%s'", i, value)
		}
		return a + ", status: {" + strings.Join(values, ", ") + "}}"
	}
	for _, c := range []struct{ want, got, diff string }{
		{a + ", status: {ref: {uid: x, resourceVersion: '1'}}}", a + "}", ""},
		{observing(1, 1), observing(2, 2), ""},
		{observing(2, 1), observing(5, 3), ""},
		{observing(2, 2), observing(2, 1), "Pod a: .status.conditions[0].observedGeneration is behind, want current"},
		{a + ", since: 'from 2000-01-01T00:00:00Z'}", a + ", since: 'from 2000-01-01T00:07:00.5+01:00'}", ""},
		{a + ", of: 'pvc-0a1b2c3d-0000-4000-8000-00000000000a'}", a + ", of: 'pvc-ffffffff-1111-4000-8000-00000000000b'}", ""},
		{a + ", conditions: [{type: A, status: x}, {type: B}]}", a + ", conditions: [{type: B}, {type: A, status: x}]}", ""},
		{a + ", conditions: [{type: A, status: z}, {type: B, status: m}]}", a + ", conditions: [{type: B, status: m}, {type: A, status: b}]}",
			`Pod a: .conditions[0].status is "b", want "z"`},
		{a + ", args: [p, q]}", a + ", args: [q, p]}", `Pod a: .args[0] is "q", want "p"; Pod a: .args[1] is "p", want "q"`},
		{a + ", replicas: 0}", a + "}", "Pod a: .replicas is absent, want 0"},
		{a + "}", "{kind: Pod, metadata: {name: b}}", "Pod a is missing; Pod b should not exist"},
		{generated("bbbbb", "zone: 1, host: web-bbbbb") + "," + generated("ccccc", "zone: 2"),
			generated("ddddd", "zone: 2") + "," + generated("fffff", "zone: 1, host: web-fffff"), ""},
		{generated("bbbbb", "zone: 1") + "," + generated("ccccc", "zone: 2"), generated("ddddd", "zone: 2") + "," + generated("fffff", "zone: 3"),
			"Pod web-*: .zone is 3, want 1"},
		{generated("bbbbb", "zone: 1") + ", {kind: Job, metadata: {name: web-bbbbb-ccccc, generateName: web-bbbbb-}}",
			generated("ddddd", "zone: 1") + ", {kind: Job, metadata: {name: web-ddddd-fffff, generateName: web-ddddd-}}", ""},
		{byUID("x", "y", "z"), byUID("z", "x", "y"), ""},
		{byUID("x", "x"), byUID("x", "x", "x"), `Pod a: .status.(uid)[2] is "x", want absent`},
		{a + ", spec: {uid: 1000, claim: {kind: Pod, resourceVersion: '1'}}}", a + ", spec: {uid: 0, claim: {kind: Pod, resourceVersion: '2'}}}",
			"Pod a: .spec.uid is 0, want 1000"},
		{"{kind: Secret, metadata: {name: a}, data: {key: aHVudGVy}}", "{kind: Secret, metadata: {name: a}, data: {key: c2VjcmV0}}",
			"Secret a: .data.key differs"},
	} {
		diff := compare(stateOf(t, c.want), stateOf(t, c.got))
		if diff = strings.TrimPrefix(strings.ReplaceAll(diff, "\n    ", "; "), "; "); diff != c.diff {
			t.Errorf("%s\nand %s\n got %s\nwant %s", c.want, c.got, diff, c.diff)
		}
	}
}

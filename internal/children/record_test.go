package children

import (
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconq/reconq/internal/mergepatch"
)

// Whoever may write a child may edit its record. A false record can make Ensure keep or remove other values, which
// its author could have done directly.
func FuzzNoRecordCostsAWantedValueOrOneThatAnotherManagerHasApplied(f *testing.F) {
	schema := mergepatch.SchemaOf(reflect.TypeFor[corev1.Container]())
	wanted := fromYAML(f, `{image: b, args: [c], env: [{name: A, value: b}, {name: B}], ports: [{containerPort: 80}, {containerPort: 81}]}`)
	stored := fromYAML(f, `{image: a, tty: true, args: [a, b], env: [{name: A, value: a}, {name: Z}], ports: [{containerPort: 80, protocol: TCP}], resources: {limits: {cpu: 1}}}`)
	theirs := shareIn(f, `{"f:resources": {"f:limits": {"f:cpu": {}}}}`)
	f.Add(encodeSet(pathsIn(schema, owners{}, stored)))
	f.Add(`{"f:env": {"k:{\"value\":\"a\"}": {}}, "f:ports": {"i:0": {}}}`)
	f.Add(`{"f:env": {"k:{\"other\":[1]}": {}}, "f:args": {"v:\"a\"": {}}, "f:resources": {}}`)
	f.Fuzz(func(t *testing.T, record string) {
		o := ownersOf("me", nil, record)
		o.appliers = []share{theirs}
		got := overlay{schema: schema, stored: stored, wanted: wanted, owners: o}.result(nil)
		if !hasAll(got, wanted) || valueAt(got, "resources", "limits", "cpu") == nil {
			t.Errorf("the child becomes %s", mergepatch.Canonical(got))
		}
		if paths := pathsIn(schema, o, wanted); !covers(parseShare([]byte(encodeSet(paths))), paths) {
			t.Errorf("the next record, %s, cannot be read", encodeSet(paths))
		}
	})
}

// hasAll is holds, but lets a list have more items.
func hasAll(stored, wanted mergepatch.Document) bool {
	for name, value := range wanted {
		items, isList := value.([]any)
		if !isList && !holds(stored[name], value) {
			return false
		}
		for _, item := range items {
			if !slices.ContainsFunc(listAt(stored, name), func(other any) bool { return holds(other, item) }) {
				return false
			}
		}
	}
	return true
}

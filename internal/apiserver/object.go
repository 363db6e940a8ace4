package apiserver

import (
	"cmp"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

type (
	object = unstructured.Unstructured
	key    = types.NamespacedName
)

func keyOf(obj *object) key {
	return key{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// compareKeys orders keys as etcd does, by their paths.
func compareKeys(a, b key) int {
	if a.Namespace == b.Namespace {
		return cmp.Compare(a.Name, b.Name)
	}
	return cmp.Compare(a.Namespace+"/", b.Namespace+"/")
}

// editable returns a copy whose top-level and metadata fields may be set. What
// lies deeper is shared with obj.
func editable(obj *object) *object {
	content := maps.Clone(obj.Object)
	if metadata, ok := content["metadata"].(map[string]any); ok {
		content["metadata"] = maps.Clone(metadata)
	}
	return &object{Object: content}
}

// copyField makes a top-level field of to what it is in from, present or not.
func copyField(to, from *object, name string) {
	if value, ok := from.Object[name]; ok {
		to.Object[name] = value
	} else {
		delete(to.Object, name)
	}
}

// setIn sets one field of a top-level section, such as status, of an editable
// object. A nil value removes the field.
func setIn(obj *object, section, name string, value any) {
	fields := map[string]any{}
	maps.Copy(fields, get[map[string]any](obj.Object, section))
	if fields[name] = value; value == nil {
		delete(fields, name)
	}
	obj.Object[section] = fields
}

// get returns the value at path, or zero if there is none of that type.
func get[T any](content any, path ...string) T {
	for _, name := range path {
		fields, _ := content.(map[string]any)
		content = fields[name]
	}
	value, _ := content.(T)
	return value
}

func deleting(obj *object) bool {
	return get[string](obj.Object, "metadata", "deletionTimestamp") != ""
}

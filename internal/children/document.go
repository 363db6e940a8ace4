package children

import (
	"maps"
	"slices"

	"github.com/reconq/reconq/internal/mergepatch"
)

// valueAt returns the value at a path of members' names, or nil.
func valueAt(v any, path ...string) any {
	for _, name := range path {
		object, _ := v.(mergepatch.Document)
		v = object[name]
	}
	return v
}

// objectAt is valueAt for an object.
func objectAt(v any, path ...string) mergepatch.Document {
	object, _ := valueAt(v, path...).(mergepatch.Document)
	return object
}

// listAt is valueAt for a list.
func listAt(v any, path ...string) []any {
	list, _ := valueAt(v, path...).([]any)
	return list
}

// withValue returns a copy of an object that has the value at the path, or nothing there if the value is nil. The
// copy shares the members that are not on the path.
func withValue(object mergepatch.Document, value any, path ...string) mergepatch.Document {
	result := mergepatch.Document{}
	maps.Copy(result, object)
	switch name := path[0]; {
	case len(path) > 1:
		result[name] = withValue(objectAt(object, name), value, path[1:]...)
	case value == nil:
		delete(result, name)
	default:
		result[name] = value
	}
	return result
}

func hasMember(object mergepatch.Document, name string) bool {
	_, ok := object[name]
	return ok
}

// isHollow reports whether a value is absent, or is a list or an object with nothing in it.
func isHollow(v any) bool {
	object, isObject := v.(mergepatch.Document)
	list, isList := v.([]any)
	return v == nil || isObject && len(object) == 0 || isList && len(list) == 0
}

// holds reports whether stored is wanted, but for more members in its objects.
func holds(stored, wanted any) bool {
	switch wanted := wanted.(type) {
	case mergepatch.Document:
		stored, ok := stored.(mergepatch.Document)
		for name, value := range wanted {
			if !holds(stored[name], value) {
				return false
			}
		}
		return ok || len(wanted) == 0
	case []any:
		stored, _ := stored.([]any)
		return slices.EqualFunc(stored, wanted, holds)
	}
	return stored == wanted
}

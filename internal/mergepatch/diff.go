// Package mergepatch makes JSON merge patches that keep the fields which a Go
// type does not know. A merge patch leaves alone what it does not name, but it
// replaces a list whole, and with it whatever the type could not hold in the
// items. The usual patch libraries compare only two documents, so they lose that.
//
// Documents are in the form of runtime.DefaultUnstructuredConverter.
package mergepatch

import (
	"reflect"
	"slices"
)

// Diff returns the merge patch from before to after, which is empty if they are
// the same.
func Diff(before, after map[string]any) map[string]any {
	patch := map[string]any{}
	for name, old := range before {
		if after[name] == nil && old != nil {
			patch[name] = nil
		}
	}
	for name, value := range after {
		oldMap, wasMap := before[name].(map[string]any)
		newMap, isMap := value.(map[string]any)
		switch {
		case wasMap && isMap:
			if inner := Diff(oldMap, newMap); len(inner) > 0 {
				patch[name] = inner
			}
		case !reflect.DeepEqual(before[name], value):
			patch[name] = value
		}
	}
	return patch
}

// ReplacesItems reports whether patch overwrites a list of objects in before, so
// that it needs Restore.
func ReplacesItems(patch, before map[string]any) bool {
	for name, value := range patch {
		switch value := value.(type) {
		case map[string]any:
			if old, _ := before[name].(map[string]any); ReplacesItems(value, old) {
				return true
			}
		case []any:
			if old, _ := before[name].([]any); slices.ContainsFunc(old, isContainer) {
				return true
			}
		}
	}
	return false
}

func isContainer(v any) bool {
	switch v.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

// Package mergepatch makes JSON merge patches that keep the fields which a Go
// type does not know. A merge patch leaves alone what it does not name, but it
// replaces a list whole, and removes a struct that has become zero, and with them
// whatever the type could not hold there. The usual patch libraries compare only
// two documents, so they lose that.
package mergepatch

import (
	"reflect"
	"slices"
)

// An Edit is a change to an object, as a Go type sees it. Documents are in the
// form of runtime.DefaultUnstructuredConverter.
type Edit struct {
	Before, After map[string]any

	// Decode turns a document into the Go type, or into an error.
	Decode func(map[string]any) any

	live map[string]any // during Restore
}

// Patch returns the merge patch, which is empty if nothing has changed.
func (e Edit) Patch() map[string]any { return diff(e.Before, e.After) }

func diff(before, after map[string]any) map[string]any {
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
			if inner := diff(oldMap, newMap); len(inner) > 0 {
				patch[name] = inner
			}
		case !reflect.DeepEqual(before[name], value):
			patch[name] = value
		}
	}
	return patch
}

// MayLoseFields reports whether Restore must come before Patch.
func (e Edit) MayLoseFields() bool { return e.overwrites(e.Before, e.After) }

func (e Edit) overwrites(before, after map[string]any) bool {
	for name, old := range before {
		switch old := old.(type) {
		case map[string]any:
			if now, ok := after[name].(map[string]any); ok && e.overwrites(old, now) || e.omits(after, name) {
				return true
			}
		case []any:
			if now, ok := after[name].([]any); ok && slices.ContainsFunc(old, isContainer) && !reflect.DeepEqual(old, now) {
				return true
			}
		}
	}
	return false
}

// omits reports whether parent, which is part of After, lacks a field only because
// it is a zero struct. Unlike a nil pointer or map, that has not been removed: the
// Go type reads it the same as an empty object.
func (e Edit) omits(parent map[string]any, name string) bool {
	if _, set := parent[name]; set {
		return false
	}
	absent := e.Decode(e.After)
	parent[name] = map[string]any{}
	defer delete(parent, name)
	return reflect.DeepEqual(e.Decode(e.After), absent)
}

func isContainer(v any) bool {
	switch v.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

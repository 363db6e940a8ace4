package mergepatch

import (
	"maps"
	"slices"
	"strings"
)

// An Edit is a change to an object, as a Go type sees it.
type Edit struct {
	Schema        *Schema
	Before, After Document // from Encode

	// StoreZeros writes the zero values in each top-level member that has changed, as an
	// update would. The stored object may lack them, although its schema requires them.
	StoreZeros bool
}

// Changed returns the names of the top-level members that differ, in order.
func (e Edit) Changed() []string { return ChangedMembers(e.Before, e.After) }

// ChangedMembers returns the names of the members that differ between two objects, in order.
func ChangedMembers(before, after Document) (names []string) {
	for name, value := range after {
		if old, ok := before[name]; !ok || !Equal(old, value) {
			names = append(names, name)
		}
	}
	for name := range before {
		if _, ok := after[name]; !ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// MayLoseFields reports whether Patch could overwrite a field that Before does not show.
func (e Edit) MayLoseFields() bool {
	return e.Patch().Operations != nil || overwrites(e.Schema, e.Before, e.After)
}

// RepeatsZeros reports whether Patch names a zero value that the Edit has not changed.
func (e Edit) RepeatsZeros() bool {
	return e.StoreZeros && !Equal(e.Patch().Merge, Edit{Before: e.Before, After: e.After}.Patch().Merge)
}

func overwrites(s *Schema, before, after Document) bool {
	for name, old := range before {
		value, kept := after[name]
		switch f := s.Member(name); old := old.(type) {
		case Document:
			if now, ok := value.(Document); ok && overwrites(f.Schema, old, now) || !kept && f.IsZeroStruct() {
				return true
			}
		case []any:
			now, _ := value.([]any)
			replaced := len(now) > 0 && slices.ContainsFunc(old, isContainer)
			if (replaced || f.isZeroArray()) && !Equal(old, value) {
				return true
			}
		}
	}
	return false
}

// A Patch holds a merge patch. If the edit stores a null, the Patch also holds a JSON patch to send instead,
// because a null in a merge patch means a removal, and the server drops nulls even inside a merge patch's
// lists.
type Patch struct {
	Merge      Document
	Operations []Document // nil unless they are needed
}

// Patch returns the patch that makes Before into After.
func (e Edit) Patch() Patch {
	d := differ{zeros: e.StoreZeros}
	patch, changed := Patch{Merge: Document{}}, e.Changed()
	for _, name := range changed {
		d.member(patch.Merge, name, e.Before, e.After)
	}
	if !d.storesNull {
		return patch
	}
	for _, name := range changed {
		path := "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name)
		if value, kept := e.After[name]; kept {
			patch.Operations = append(patch.Operations, Document{"op": "add", "path": path, "value": value})
		} else { // Adding it first makes the removal succeed if only the Go type had it.
			patch.Operations = append(patch.Operations, Document{"op": "add", "path": path, "value": Document{}}, Document{"op": "remove", "path": path})
		}
	}
	return patch
}

type differ struct{ zeros, storesNull bool }

// member adds to patch what it takes to change one member.
func (d *differ) member(patch Document, name string, before, after Document) {
	old, had := before[name]
	value, kept := after[name]
	oldObject, wasObject := old.(Document)
	object, isObject := value.(Document)
	switch {
	case !kept:
		patch[name] = nil
	case wasObject && isObject:
		inner := Document{}
		for name := range object {
			d.member(inner, name, oldObject, object)
		}
		for name := range oldObject {
			if _, kept := object[name]; !kept {
				inner[name] = nil
			}
		}
		if len(inner) > 0 || d.zeros && len(object) == 0 {
			patch[name] = inner
		}
	case !had || !Equal(old, value):
		patch[name] = value
		d.storesNull = d.storesNull || holdsNull(value)
	case d.zeros && value != nil && IsEmpty(value):
		patch[name] = value
	}
}

// rebase returns a copy of onto, to which the change from before to after has been applied.
func rebase(onto, before, after Document) Document {
	result := maps.Clone(onto)
	for _, name := range ChangedMembers(before, after) {
		value, kept := after[name]
		object, isObject := value.(Document)
		base, hasBase := onto[name].(Document)
		old, _ := before[name].(Document)
		switch {
		case !kept:
			delete(result, name)
		case isObject && hasBase:
			result[name] = rebase(base, old, object)
		default:
			result[name] = value
		}
	}
	return result
}

package mergepatch

import (
	"fmt"
	"strings"
)

// This file compares an Edit with the object that the server stored for it.

// Ignored returns the paths of the fields that the Edit changes, but that stored has as
// they were before.
func (e Edit) Ignored(stored Document) (paths []string) {
	for _, name := range e.Changed() {
		before, wasObject := e.Before[name].(Document)
		after, isObject := e.After[name].(Document)
		if wasObject && isObject {
			inner, _ := stored[name].(Document)
			for _, path := range (Edit{Before: before, After: after}).Ignored(inner) {
				paths = append(paths, name+"."+path)
			}
		} else if Equal(stored[name], e.Before[name]) {
			paths = append(paths, name)
		}
	}
	return paths
}

// Dropped returns the paths of the values that the Edit newly sets and that stored lacks, and the paths of
// those that the Edit makes false and that stored has as true. A value that the server has only rewritten, as
// it does a quantity, is in neither.
func (e Edit) Dropped(stored Document) (missing, flipped []string) {
	var d dropFinder
	d.object("", e.Schema, e.Before, e.After, stored)
	return d.missing, d.flipped
}

type dropFinder struct{ missing, flipped []string }

func (d *dropFinder) object(path string, s *Schema, before, after, stored Document) {
	for _, name := range ChangedMembers(before, after) {
		f, place := s.Member(name), strings.TrimPrefix(path+"."+name, ".")
		kept, isKept := stored[name]
		switch value := after[name].(type) {
		case Document:
			old, _ := before[name].(Document)
			members, _ := kept.(Document)
			d.object(place, f.Schema, old, value, members)
			continue
		case []any:
			old, _ := before[name].([]any)
			items, _ := kept.([]any)
			d.list(place, f, old, value, items)
		}
		isOmittedFalse := after[name] == nil && before[name] == true && f.known && !f.Pointer
		isSet := !IsEmpty(after[name]) || f.Pointer && after[name] != nil && !isContainer(after[name])
		// Protobuf leaves out the kind of an embedded object, such as a claim template.
		isKind := (name == "apiVersion" || name == "kind") && s.Member("metadata").known
		switch {
		case kept == true && (after[name] == false || isOmittedFalse):
			d.flipped = append(d.flipped, place)
		case !isKept && isSet && !isKind:
			d.missing = append(d.missing, place)
		}
	}
}

// list looks into each item that it can find again in stored, by its identity or else by its index.
func (d *dropFinder) list(path string, f Field, before, after, stored []any) {
	origins, storedAt := match(before, after, f.MergeKey), match(stored, after, f.MergeKey)
	for i, item := range after {
		if _, hasIdentity := identityOf(item, f.MergeKey); !hasIdentity && storedAt[i] == noOrigin && len(stored) == len(after) {
			storedAt[i] = i
		}
		if storedAt[i] == noOrigin {
			continue
		}
		var old Document
		if origins[i] != noOrigin {
			old, _ = before[origins[i]].(Document)
		}
		members, _ := item.(Document)
		kept, _ := stored[storedAt[i]].(Document)
		d.object(fmt.Sprintf("%s[%d]", path, i), f.Schema.Item(), old, members, kept)
	}
}

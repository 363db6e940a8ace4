package mergepatch

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// This file compares an Edit with the object that the server stored for it.

// Ignored returns the paths of the values that the Edit changes, and that stored does not have as the Edit leaves
// them. A change from one empty value to another does not count.
func (e Edit) Ignored(stored Document) (paths []string) {
	differing := sets.New(Differences(stored, e.After)...)
	for _, c := range Changes(e.Before, e.After) {
		if differing.Has(c.Path) && (!IsEmpty(c.Before) || !IsEmpty(c.After)) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// Dropped returns the paths of the values that the Edit newly sets and that stored lacks, and the paths of
// those that the Edit makes false and that stored has as true. A value that the server has only rewritten, as
// it does a quantity, is in neither. After may also be the values of a patch. Its directives are skipped, and so
// are the fields that stored cannot show because the Go type lacks them.
func (e Edit) Dropped(stored Document) (missing, flipped []string) {
	var d dropFinder
	d.object("", e.Schema, e.Before, e.After, stored)
	return d.missing, d.flipped
}

type dropFinder struct{ missing, flipped []string }

func (d *dropFinder) object(path string, s *Schema, before, after, stored Document) {
	for _, name := range ChangedMembers(before, after) {
		f, place := s.Member(name), strings.TrimPrefix(path+"."+name, ".")
		if strings.HasPrefix(name, "$") || s != nil && !f.known {
			continue
		}
		kept, isKept := stored[name]
		switch value := after[name].(type) {
		case Document:
			old, _ := before[name].(Document)
			if members, isObject := kept.(Document); isObject || kept == nil { // A JSON patch names a list's items like members.
				d.object(place, f.Schema, old, value, members)
			}
			continue
		case []any:
			old, _ := before[name].([]any)
			items, _ := kept.([]any)
			if slices.ContainsFunc(value, isDirective) {
				continue
			}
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

// isDirective reports whether a list's item is an instruction of a strategic merge patch.
func isDirective(item any) bool {
	object, _ := item.(Document)
	return object["$patch"] != nil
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

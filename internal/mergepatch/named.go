package mergepatch

import (
	"strconv"
	"strings"
)

// Explains reports whether a request that names the given fields accounts for every
// difference between two versions of an object.
func Explains(named, before, after Document) bool {
	for _, name := range ChangedMembers(before, after) {
		value, ok := named[name]
		if !ok || !explainsValue(value, before[name], after[name]) {
			return false
		}
	}
	return true
}

func explainsValue(named, before, after any) bool {
	if _, isObject := named.(Document); !isObject && (Equal(named, after) || IsEmpty(named) && after == nil) {
		return true
	}
	switch named := named.(type) {
	case Document:
		before, _ := before.(Document)
		after, _ := after.(Document)
		return Explains(named, before, after)
	case []any:
		// An apply and a strategic patch merge a list's items, and name only their own.
		namedItems, ok1 := byIdentity(named)
		beforeItems, ok2 := byIdentity(before)
		afterItems, ok3 := byIdentity(after)
		return ok1 && ok2 && ok3 && Explains(namedItems, beforeItems, afterItems)
	}
	return false
}

// byIdentity makes a list into an object, if each of its items has an identity of its own.
func byIdentity(list any) (Document, bool) {
	items, _ := list.([]any)
	object := Document{}
	for _, item := range items {
		if id, ok := identityOf(item, ""); ok {
			object[id.name+"="+Canonical(id.value)] = item
		}
	}
	return object, len(object) == len(items)
}

// IsEmptyAt reports whether doc has a field at a path such as "spec.parts[0].size", and a Go
// value with this Schema would lose nothing with it. A zero scalar is a loss, unless it is a
// plain field of a struct.
func (s *Schema) IsEmptyAt(doc Document, path string) bool {
	return Field{Schema: s}.isEmptyAt(doc, "."+path)
}

func (f Field) isEmpty(v any) bool {
	object, ok := v.(Document)
	if !ok {
		return IsEmpty(v) && (v == nil || isContainer(v) || f.known && !f.Pointer)
	}
	for name, value := range object {
		if !f.Schema.Member(name).isEmpty(value) {
			return false
		}
	}
	return true
}

func (f Field) isEmptyAt(v any, path string) bool {
	if path == "" {
		return f.isEmpty(v)
	}
	switch v := v.(type) {
	case Document: // A name may hold dots, so each is tried.
		for name, value := range v {
			if rest, ok := strings.CutPrefix(path, "."+name); ok && f.Schema.Member(name).isEmptyAt(value, rest) {
				return true
			}
			// The path of a JSON patch does not say whether a number is a name or an index.
			if rest, ok := strings.CutPrefix(path, "["+name+"]"); ok && (Field{Schema: f.Schema.Item()}).isEmptyAt(value, rest) {
				return true
			}
		}
	case []any:
		number, rest, _ := strings.Cut(path, "]")
		if i, err := strconv.Atoi(strings.TrimPrefix(number, "[")); err == nil && i >= 0 && i < len(v) {
			return Field{Schema: f.Schema.Item()}.isEmptyAt(v[i], rest)
		}
	}
	return false
}

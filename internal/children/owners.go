package children

import (
	"maps"
	"slices"
	"strings"

	"github.com/reconq/reconq/internal/mergepatch"
)

// Owners are the managers of one value, each as its part of a fieldsV1. Owns describes that form.
type Owners struct {
	Applier mergepatch.Document // nil if the manager that applies has nothing in the value
	Others  []mergepatch.Document
}

func (o Owners) all() []mergepatch.Document {
	if o.Applier == nil {
		return o.Others
	}
	return append(slices.Clip(o.Others), o.Applier)
}

func (o Owners) member(name string) (inner Owners) {
	inner.Applier, _ = o.Applier["f:"+name].(mergepatch.Document)
	for _, set := range o.Others {
		if set, ok := set["f:"+name].(mergepatch.Document); ok {
			inner.Others = append(inner.Others, set)
		}
	}
	return inner
}

// isWhole reports whether the value has owners, and none of them owns it in parts.
func (o Owners) isWhole() bool {
	all := o.all()
	return len(all) > 0 && !slices.ContainsFunc(all, func(set mergepatch.Document) bool { return len(set) > 0 })
}

// isShared reports whether another manager owns the value itself, and not only something in it.
func (o Owners) isShared() bool {
	return slices.ContainsFunc(o.Others, func(set mergepatch.Document) bool { return len(set) == 0 || hasMember(set, ".") })
}

// items returns the owners of a list's items by their canonical keys, and the names of a key's
// parts. There are no names if each item is its own key.
func (o Owners) items() (byKey map[string]Owners, names []string) {
	byKey, parts := map[string]Owners{}, mergepatch.Document{}
	for i, set := range o.all() {
		for step, inner := range set {
			kind, text, _ := strings.Cut(step, ":")
			parsed, err := mergepatch.Parse([]byte(`{"key":` + text + "}"))
			if err != nil { // The step is ".".
				continue
			}
			if key, ok := parsed["key"].(mergepatch.Document); ok && kind == "k" {
				maps.Copy(parts, key)
			}
			key := mergepatch.Canonical(parsed["key"])
			owners := byKey[key]
			inner, _ := inner.(mergepatch.Document)
			if i < len(o.Others) {
				owners.Others = append(owners.Others, inner)
			} else {
				owners.Applier = inner
			}
			byKey[key] = owners
		}
	}
	return byKey, slices.Collect(maps.Keys(parts))
}

// keyOf returns an item's members that have the names, or the item if there are no names.
func keyOf(item any, names []string) any {
	object, ok := item.(mergepatch.Document)
	if !ok || len(names) == 0 {
		return item
	}
	key := mergepatch.Document{}
	for _, name := range names {
		if hasMember(object, name) {
			key[name] = object[name]
		}
	}
	return key
}

// matchKeys returns the index in wanted of each stored item that is wanted. A wanted item may leave
// a part of its key to a default.
func matchKeys(stored, wanted []any, names []string) map[int]int {
	byKey, matches := map[string]int{}, map[int]int{}
	for from, item := range stored {
		byKey[mergepatch.Canonical(keyOf(item, names))] = from
	}
	for to, item := range wanted {
		key := keyOf(item, names)
		parts, isObject := key.(mergepatch.Document)
		if isObject && slices.Contains(names, "protocol") && !hasMember(parts, "protocol") {
			parts["protocol"] = "TCP"
		}
		from, found := byKey[mergepatch.Canonical(key)]
		if !found && len(parts) < len(names) {
			from = slices.IndexFunc(stored, func(other any) bool { return holds(other, key) })
			found = from >= 0
		}
		if found {
			matches[from] = to
		}
	}
	return matches
}

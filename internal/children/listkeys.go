package children

import (
	"encoding/json"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/reconq/reconq/internal/mergepatch"
)

// listKeys are the names of the members by which a list's items merge. There are none if each item is its own key.
type listKeys []string

// keysOf returns a list's keys. merges is false if the list is atomic, or if nothing says how it merges.
// managedFields and the record are asked first, and then the Go type.
func keysOf(f mergepatch.Field, o owners) (keys listKeys, merges bool) {
	if o.isAtomic() {
		return nil, false
	}
	for _, s := range append(o.managers(), o.recorded) {
		for step := range s.steps() {
			if step.Key != nil {
				for _, part := range *step.Key {
					keys = append(keys, part.Name)
				}
			}
			return keys, true
		}
	}
	return taggedKeys(f), f.Merges
}

// secondKeys completes the keys of the lists that have two, since a Go tag can name only one.
var secondKeys = map[string]string{"containerPort": "protocol", "port": "protocol", "topologyKey": "whenUnsatisfiable"}

func taggedKeys(f mergepatch.Field) listKeys {
	return slices.DeleteFunc(listKeys{f.MergeKey, secondKeys[f.MergeKey]}, func(name string) bool { return name == "" })
}

// of returns an item's key. It lacks a part that the item leaves to a default, unless that is a port's protocol.
func (k listKeys) of(item any) any {
	object, ok := item.(mergepatch.Document)
	if !ok || len(k) == 0 {
		return item
	}
	key := mergepatch.Document{}
	for _, name := range k {
		if hasMember(object, name) {
			key[name] = object[name]
		} else if name == "protocol" {
			key[name] = "TCP"
		}
	}
	return key
}

func (k listKeys) text(item any) string { return mergepatch.Canonical(k.of(item)) }

const absent = -1

// find returns the index in list of each wanted item, or absent.
func (k listKeys) find(list, wanted []any) []int {
	byKey := make(map[string]int, len(list))
	for i, item := range list {
		byKey[k.text(item)] = i
	}
	found := make([]int, len(wanted))
	for n, item := range wanted {
		i, ok := byKey[k.text(item)]
		if !ok {
			i = k.findByParts(list, item)
		}
		found[n] = i
	}
	return found
}

// findByParts finds a wanted item that leaves a part of its key to a CRD's default.
func (k listKeys) findByParts(list []any, item any) int {
	object, _ := item.(mergepatch.Document)
	given := slices.DeleteFunc(slices.Clone(k), func(name string) bool { return !hasMember(object, name) })
	if len(given) == len(k) || slices.Contains(k, "protocol") && len(given) == len(k)-1 && !hasMember(object, "protocol") {
		return absent
	}
	return slices.IndexFunc(list, func(other any) bool { return holds(other, given.of(item)) })
}

// step returns the path element that leads to an item.
func (k listKeys) step(item any) fieldpath.PathElement {
	key, ok := k.of(item).(mergepatch.Document)
	if !ok || len(k) == 0 {
		return fieldpath.ValueElement(scalar(item))
	}
	var parts value.FieldList
	for name, part := range key {
		parts = append(parts, value.Field{Name: name, Value: scalar(part)})
	}
	parts.Sort()
	return fieldpath.PathElement{Key: &parts}
}

// scalar converts a JSON value for package fieldpath, which has no json.Number.
func scalar(v any) value.Value {
	if _, isString := v.(string); isString {
		return value.NewValueInterface(v)
	}
	data, _ := json.Marshal(v) // It was parsed from JSON.
	converted, _ := value.FromJSON(data)
	return converted
}

// keyIn returns the key of the item that a path element leads to.
func keyIn(step fieldpath.PathElement) any {
	switch {
	case step.Value != nil:
		return (*step.Value).Unstructured()
	case step.Key == nil:
		return nil
	}
	key := mergepatch.Document{}
	for _, part := range *step.Key {
		key[part.Name] = part.Value.Unstructured()
	}
	return key
}

package children

import (
	"maps"
	"slices"
	"strings"

	"github.com/reconq/reconq/internal/mergepatch"
)

// Owns reports whether a manager that has applied wanted still owns just those fields. Whoever
// changes or removes one takes it out of the manager's set, so no value need be compared with what
// defaults and webhooks have made of it.
//
// set is the fieldsV1 of the manager's entry. There "f:name" is an object's member, "k:{...}" a
// list's item by its key, "v:..." a list's item by its value, and {} a field that is owned whole.
//
// In a custom resource, an object that has lost all its members can look like one that is owned
// whole. Such an object is compared with the one in stored, which is nil for a built-in type.
func Owns(set, wanted, stored mergepatch.Document) bool { return owns(set, wanted, stored) }

func owns(set mergepatch.Document, wanted, stored any) bool {
	isWhole := set != nil && len(set) == 0
	switch wanted := wanted.(type) {
	case mergepatch.Document:
		if isWhole {
			return stored == nil || holds(stored, wanted)
		}
		stored, _ := stored.(mergepatch.Document)
		return (set != nil || len(wanted) > 0) && ownsMembers(set, wanted, stored)
	case []any:
		if set == nil { // A server does not record an empty list that merges.
			return len(wanted) == 0 && mergepatch.IsEmpty(stored)
		}
		stored, _ := stored.([]any)
		return isWhole || ownsItems(set, wanted, stored)
	}
	return set != nil || wanted == nil
}

func ownsMembers(set, wanted, stored mergepatch.Document) bool {
	for step := range set {
		if name, ok := strings.CutPrefix(step, "f:"); ok && !hasMember(wanted, name) {
			return false
		}
	}
	for name, value := range wanted {
		inner, _ := set["f:"+name].(mergepatch.Document)
		if !owns(inner, value, stored[name]) {
			return false
		}
	}
	return true
}

// ownsItems need only count the items, since a set can lose one but never gain one. Those that
// have a key may have lost some of their fields too.
func ownsItems(set mergepatch.Document, wanted, stored []any) bool {
	var count int
	var wantedItems, storedItems *keyedItems
	for step, inner := range set {
		if step != "." {
			count++
		}
		text, isKeyed := strings.CutPrefix(step, "k:")
		if !isKeyed {
			continue
		}
		key, _ := mergepatch.Parse([]byte(text))
		if wantedItems == nil {
			wantedItems, storedItems = indexItems(wanted, key), indexItems(stored, key)
		}
		inner, _ := inner.(mergepatch.Document)
		if item := wantedItems.find(key); item == nil || !owns(inner, item, storedItems.find(key)) {
			return false
		}
	}
	return count == len(wanted)
}

// keyedItems finds a list's items by the keys that a server has given them. An item may leave a
// part of its key to a default, as a port does its protocol.
type keyedItems struct {
	names  []string                         // the parts of the key that every item has
	groups map[string][]mergepatch.Document // by their values for names
}

func indexItems(list []any, example mergepatch.Document) *keyedItems {
	k := &keyedItems{names: slices.Collect(maps.Keys(example)), groups: map[string][]mergepatch.Document{}}
	for _, item := range list {
		item, _ := item.(mergepatch.Document)
		k.names = slices.DeleteFunc(k.names, func(name string) bool { return !hasMember(item, name) })
	}
	for _, item := range list {
		item, _ := item.(mergepatch.Document)
		k.groups[k.group(item)] = append(k.groups[k.group(item)], item)
	}
	return k
}

func (k *keyedItems) group(item mergepatch.Document) string {
	values := make([]any, len(k.names))
	for i, name := range k.names {
		values[i] = item[name]
	}
	return mergepatch.Canonical(values)
}

// find returns the item that has the whole key, or else one that does not contradict it, or nil.
func (k *keyedItems) find(key mergepatch.Document) (found any) {
	for _, item := range k.groups[k.group(key)] {
		if holds(item, key) {
			return item
		}
		if !slices.ContainsFunc(mergepatch.ChangedMembers(key, item), func(name string) bool { return hasMember(key, name) && hasMember(item, name) }) {
			found = item
		}
	}
	return found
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
		return ok
	case []any:
		stored, _ := stored.([]any)
		return slices.EqualFunc(stored, wanted, holds)
	}
	return stored == wanted
}

package mergepatch

import (
	"fmt"
	"reflect"
	"slices"
)

// identities are the fields by which the API's lists tell their items apart, in
// the order in which they are tried.
var identities = []string{"uid", "name", "type", "key", "id", "mountPath", "containerPort", "port", "ip"}

// Restore adds to After what the patch would otherwise take from live, of which
// Before is the Go type's view. It fails if a list item has such fields and there
// is no telling which new item, if any, it became.
func (e Edit) Restore(live map[string]any) error {
	e.live = live
	return e.restoreMap("", e.After, e.Before, live, false)
}

// restoreMap copies unknown fields only inside a list, which is sent whole.
func (e Edit) restoreMap(path string, after, before, live map[string]any, whole bool) error {
	for name, liveValue := range live {
		old, known := before[name]
		if _, set := after[name]; whole && !known && !set {
			after[name] = liveValue
			continue
		}
		if !whole && reflect.DeepEqual(after[name], old) {
			continue // not in the patch
		}
		if _, wasMap := old.(map[string]any); wasMap && e.omits(after, name) && e.hasUnknown(old, liveValue) {
			after[name] = map[string]any{}
		}
		if err := e.restore(path+"."+name, after[name], old, liveValue, whole); err != nil {
			return err
		}
	}
	return nil
}

func (e Edit) restore(path string, after, before, live any, whole bool) error {
	switch after := after.(type) {
	case map[string]any:
		before, _ := before.(map[string]any)
		live, _ := live.(map[string]any)
		return e.restoreMap(path, after, before, live, whole)
	case []any:
		before, _ := before.([]any)
		live, _ := live.([]any)
		return e.restoreList(path, after, before, live)
	}
	return nil
}

func (e Edit) restoreList(path string, after, before, live []any) error {
	if len(before) != len(live) {
		return fmt.Errorf("the list %s is not as the server has it", path)
	}
	origins, lost := match(after, before)
	for _, from := range lost {
		if slices.Contains(origins, -1) && e.hasUnknown(before[from], live[from]) {
			return fmt.Errorf("%s[%d] has fields that the Go type does not know, and may have been changed or replaced", path, from)
		}
		for _, twin := range origins {
			if twin >= 0 && reflect.DeepEqual(before[twin], before[from]) && !reflect.DeepEqual(live[twin], live[from]) &&
				(e.hasUnknown(before[twin], live[twin]) || e.hasUnknown(before[from], live[from])) {
				return fmt.Errorf("%s[%d] and [%d] differ only in fields that the Go type does not know, and one was removed", path, twin, from)
			}
		}
	}
	for to, from := range origins {
		if from < 0 {
			continue
		}
		if err := e.restore(fmt.Sprintf("%s[%d]", path, from), after[to], before[from], live[from], true); err != nil {
			return err
		}
	}
	return nil
}

// match returns where each item of after came from, or -1, and the items of
// before that were not found again.
func match(after, before []any) (origins, lost []int) {
	origins = slices.Repeat([]int{-1}, len(after))
	for from := range before {
		lost = append(lost, from)
	}
	pair := func(same func(to, from int) bool) {
		for to := range after {
			if origins[to] >= 0 {
				continue
			}
			if i := slices.IndexFunc(lost, func(from int) bool { return same(to, from) }); i >= 0 {
				origins[to] = lost[i]
				lost = slices.Delete(lost, i, i+1)
			}
		}
	}
	pair(func(to, from int) bool { return reflect.DeepEqual(after[to], before[from]) })
	if id := identity(after, before); id != "" {
		pair(func(to, from int) bool { return reflect.DeepEqual(get(after[to], id), get(before[from], id)) })
	} else if len(lost) == 1 && len(after) == len(before) {
		pair(func(to, from int) bool { return to == from }) // one item, edited in place
	}
	return origins, lost
}

// identity returns a field that every item has, and that no two in a list share.
func identity(lists ...[]any) string {
	for _, id := range identities {
		if !slices.ContainsFunc(lists, func(list []any) bool { return !distinct(list, id) }) {
			return id
		}
	}
	return ""
}

func distinct(list []any, id string) bool {
	seen := map[any]bool{}
	for _, item := range list {
		value := get(item, id)
		if value == nil || isContainer(value) || seen[value] {
			return false
		}
		seen[value] = true
	}
	return true
}

func get(item any, name string) any {
	m, _ := item.(map[string]any)
	return m[name]
}

// hasUnknown reports whether live has a field that the Go type lacks. before is the
// type's view of it.
func (e Edit) hasUnknown(before, live any) bool {
	switch live := live.(type) {
	case map[string]any:
		before, _ := before.(map[string]any)
		for name, value := range live {
			if old, shown := before[name]; !shown && !e.knows(live, name) || e.hasUnknown(old, value) {
				return true
			}
		}
	case []any:
		before, _ := before.([]any)
		for i, value := range live {
			if i >= len(before) || e.hasUnknown(before[i], value) {
				return true
			}
		}
	}
	return false
}

// knows reports whether the Go type left out a field of parent, which is part of the
// live document, only because it is zero. If so, setting it to true is noticed,
// either as a value or as an error.
func (e Edit) knows(parent map[string]any, name string) bool {
	zero, decoded := parent[name], e.Decode(e.live)
	parent[name] = true
	defer func() { parent[name] = zero }()
	return !reflect.DeepEqual(e.Decode(e.live), decoded)
}

package mergepatch

import (
	"encoding/json"
	"fmt"
	"slices"
)

// list returns a copy of wanted in which each item has regained the unknown fields and the omitted zeros of
// the stored item that it came from. live is the stored list, and view is the same list as the Go type shows
// it.
func (m merger) list(path string, f Field, live, view, wanted []any) ([]any, error) {
	items := f.Schema.Item()
	if len(wanted) == 0 || !hasUnknown(f.Schema, live, view) && !hasOmittedZero(live, view) {
		return wanted, nil
	}
	if len(live) != len(view) {
		return nil, fmt.Errorf("the Go type does not hold the list %s as the server has it", path)
	}
	if from, ok := ambiguousItem(items, live, view, wanted); ok {
		return nil, fmt.Errorf("%s[%d] differs from another item only in fields that the Go type does not know, and one of them was added, changed or removed", path, from)
	}
	origins := match(view, wanted, f.MergeKey)
	if from, ok := lostItem(items, live, view, origins); ok {
		return nil, fmt.Errorf("%s[%d] has fields that the Go type does not know, and may have been changed or replaced", path, from)
	}
	result := slices.Clone(wanted)
	for to, from := range origins {
		// An item that was not found again takes the omitted zeros of the stored item at the same index. This is
		// safe, because an omitted field means zero to the Go type, whichever item omits it.
		if from == noOrigin && len(view) == len(wanted) && !hasUnknown(items, live[to], view[to]) {
			from = to
		}
		if from == noOrigin {
			continue
		}
		var err error
		result[to], err = m.value(fmt.Sprintf("%s[%d]", path, from), Field{Schema: items}, live[from], view[from], wanted[to])
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}

const noOrigin = -1

// match returns, for each item of wanted, the index in view of the item that it came from, or noOrigin.
// Equal items are paired first. Two remaining items are paired if they have the same identity and no other
// remaining item has that identity. Positions are ignored.
func match(view, wanted []any, mergeKey string) (origins []int) {
	unchanged := map[string][]int{}
	for from, item := range view {
		text := Canonical(item)
		unchanged[text] = append(unchanged[text], from)
	}
	origins = make([]int, len(wanted))
	arrivals := map[identity][]int{}
	for to, item := range wanted {
		origins[to] = noOrigin
		text := Canonical(item)
		if same := unchanged[text]; len(same) > 0 {
			origins[to], unchanged[text] = same[0], same[1:]
		} else if id, ok := identityOf(item, mergeKey); ok {
			arrivals[id] = append(arrivals[id], to)
		}
	}

	departures := map[identity][]int{}
	for _, left := range unchanged {
		for _, from := range left {
			if id, ok := identityOf(view[from], mergeKey); ok {
				departures[id] = append(departures[id], from)
			}
		}
	}
	for id, to := range arrivals {
		if from := departures[id]; len(from) == 1 && len(to) == 1 {
			origins[to[0]] = from[0]
		}
	}
	return origins
}

// lostItem finds a stored item that has unknown fields and was not found again in the wanted list. It
// reports the item only if the wanted list also has a new item, which may be the stored item after an edit.
func lostItem(items *Schema, live, view []any, origins []int) (from int, found bool) {
	if !slices.Contains(origins, noOrigin) {
		return 0, false
	}
	kept := make(map[int]bool, len(origins))
	for _, from := range origins {
		kept[from] = true
	}
	for from := range view {
		if !kept[from] && hasUnknown(items, live[from], view[from]) {
			return from, true
		}
	}
	return 0, false
}

// ambiguousItem looks for items that are equal as the Go type shows them, and that have unknown fields on
// the server. It reports such an item if the edit added a copy, or removed only some of several copies that
// differ on the server. Nothing then says which item should get which unknown fields.
func ambiguousItem(items *Schema, live, view, wanted []any) (from int, found bool) {
	remaining := map[string]int{}
	for _, item := range wanted {
		remaining[Canonical(item)]++
	}
	texts, twins := make([]string, len(view)), map[string][]int{}
	for from, item := range view {
		texts[from] = Canonical(item)
		twins[texts[from]] = append(twins[texts[from]], from)
	}
	for from, text := range texts {
		twin, had, has := twins[text][0], len(twins[text]), remaining[text]
		parted := has > had || has > 0 && has < had && !Equal(live[twin], live[from])
		if parted && (hasUnknown(items, live[twin], view[twin]) || hasUnknown(items, live[from], view[from])) {
			return from, true
		}
	}
	return 0, false
}

// Canonical returns a text that is the same for two JSON values only if they are Equal.
func Canonical(v any) string {
	text, _ := json.Marshal(v) // A parsed value always encodes, with its members in order.
	return string(text)
}

// An identity is the member that tells an item from the others in its list.
type identity struct {
	name  string
	value any
}

func identityOf(item any, mergeKey string) (identity, bool) {
	object, _ := item.(Document)
	names := []string{"name", "type"}
	if mergeKey != "" {
		names = []string{mergeKey}
	}
	for _, name := range names {
		if value := object[name]; value != nil && !isContainer(value) {
			return identity{name: name, value: value}, true
		}
	}
	return identity{}, false
}

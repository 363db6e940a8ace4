package mergepatch

import "strconv"

// Differences returns the path of each value that is not the same in two documents, in no fixed order.
func Differences(a, b Document) []string { return appendDifferences(nil, "", a, b) }

func appendDifferences(paths []string, path string, a, b any) []string {
	if equal(a, b) {
		return paths
	}
	found := len(paths)
	before, after := membersOf(a), membersOf(b)
	for _, name := range changedMembers(before, after) {
		paths = appendDifferences(paths, path+"/"+name, before[name], after[name])
	}
	if len(paths) == found {
		return append(paths, path)
	}
	return paths
}

// membersOf returns an object's members, or a list's items by their numbers.
func membersOf(v any) Document {
	list, ok := v.([]any)
	if !ok {
		members, _ := v.(Document)
		return members
	}
	members := make(Document, len(list))
	for i, item := range list {
		members[strconv.Itoa(i)] = item
	}
	return members
}

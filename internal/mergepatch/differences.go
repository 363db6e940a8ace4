package mergepatch

import (
	"maps"
	"strconv"
	"strings"
)

// A Change is one value that is not the same in two documents. A value that is absent is nil.
type Change struct {
	// Path is written as in "spec.ports[0].name" and "metadata.labels[example.com/tier]".
	Path          string
	Before, After any
}

// Changes returns the innermost values that differ between two documents, in no fixed order.
func Changes(a, b Document) []Change { return appendChanges(nil, "", a, b) }

// Differences returns the paths of the Changes.
func Differences(a, b Document) (paths []string) {
	for _, c := range Changes(a, b) {
		paths = append(paths, c.Path)
	}
	return paths
}

func appendChanges(changes []Change, path string, a, b any) []Change {
	if Equal(a, b) {
		return changes
	}
	found := len(changes)
	before, after := membersOf(a), membersOf(b)
	for _, step := range ChangedMembers(before, after) {
		changes = appendChanges(changes, path+step, before[step], after[step])
	}
	if len(changes) == found {
		return append(changes, Change{Path: strings.TrimPrefix(path, "."), Before: a, After: b})
	}
	return changes
}

// membersOf returns an object's members or a list's items, each by the step of a path that leads to it.
func membersOf(v any) Document {
	members := Document{}
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			members["["+strconv.Itoa(i)+"]"] = item
		}
	case Document:
		for name, value := range v {
			if strings.ContainsAny(name, "./[") {
				members["["+name+"]"] = value
			} else {
				members["."+name] = value
			}
		}
	}
	return members
}

// WithoutBookkeeping returns an object less the fields that the server changes with every write.
func WithoutBookkeeping(object Document) Document {
	metadata, ok := object["metadata"].(Document)
	if !ok {
		return object
	}
	object, metadata = maps.Clone(object), maps.Clone(metadata)
	for _, name := range []string{"resourceVersion", "generation", "managedFields"} {
		delete(metadata, name)
	}
	object["metadata"] = metadata
	return object
}

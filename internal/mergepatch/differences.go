package mergepatch

import (
	"maps"
	"strconv"
	"strings"
)

// Differences returns the path of each value that is not the same in two documents, in no fixed
// order. A path is written as in "spec.ports[0].name" and "metadata.labels[example.com/tier]".
func Differences(a, b Document) []string { return appendDifferences(nil, "", a, b) }

func appendDifferences(paths []string, path string, a, b any) []string {
	if Equal(a, b) {
		return paths
	}
	found := len(paths)
	before, after := membersOf(a), membersOf(b)
	for _, step := range ChangedMembers(before, after) {
		paths = appendDifferences(paths, path+step, before[step], after[step])
	}
	if len(paths) == found {
		return append(paths, strings.TrimPrefix(path, "."))
	}
	return paths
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

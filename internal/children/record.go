package children

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/reconq/reconq/internal/mergepatch"
)

// A restore, or a wipe of managedFields, leaves our fields under another manager's name, beside fields that were never
// ours. So a child also has the record: an annotation with the paths that we last set, in the JSON form of
// managedFields. It has the keys of lists' items, as managedFields do, and no other values.

// maxRecord is the size past which the record is left out. All of an object's annotations must fit in 256 kB.
const maxRecord = 16 << 10

// pathsIn returns the paths that a wanted object sets. Nothing here knows which structs and maps are atomic, so the
// paths may lead inside those. That does no harm, since an atomic value is only ever replaced or removed whole.
func pathsIn(s *mergepatch.Schema, o owners, wanted mergepatch.Document) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, name := range slices.Sorted(maps.Keys(wanted)) { // A set is quickest to fill in order.
		step, f := fieldpath.FieldNameElement(name), s.Member(name)
		var inner *fieldpath.Set
		switch value := wanted[name].(type) {
		case mergepatch.Document:
			inner = pathsIn(f.Schema, o.at(step), value)
		case []any:
			inner = itemPathsIn(f, o.at(step), value)
		}
		if inner == nil || inner.Empty() {
			set.Members.Insert(step)
		} else {
			*set.Children.Descend(step) = *inner
		}
	}
	return set
}

func itemPathsIn(f mergepatch.Field, o owners, wanted []any) *fieldpath.Set {
	keys, merges := keysOf(f, o)
	if !merges {
		return nil
	}
	set := fieldpath.NewSet()
	for _, item := range wanted {
		step := keys.step(item)
		set.Members.Insert(step)
		if object, _ := item.(mergepatch.Document); len(keys) > 0 && len(object) > 0 {
			*set.Children.Descend(step) = *pathsIn(f.Schema.Item(), o.at(step), object)
		}
	}
	return set
}

// marks are the paths that Ensure sets on every child, and that the record therefore leaves out.
func (c *child) marks() *fieldpath.Set {
	return fieldpath.NewSet(c.referencePath(),
		fieldpath.MakePathOrDie("metadata", "labels", ManagerLabel),
		fieldpath.MakePathOrDie("metadata", "annotations", hashAnnotation),
		fieldpath.MakePathOrDie("metadata", "annotations", recordAnnotation))
}

// encodeRecord returns the annotation for a set of paths, or nil if it would be too large.
func encodeRecord(paths *fieldpath.Set) any {
	if record := encodeSet(paths); len(record) <= maxRecord {
		return record
	}
	return nil
}

// covers reports whether a record has each of the paths, or something inside it.
func covers(record share, paths *fieldpath.Set) bool {
	all := true
	paths.Iterate(func(path fieldpath.Path) { all = all && record.atPath(path).exists() })
	return all
}

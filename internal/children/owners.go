package children

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/reconq/reconq/internal/mergepatch"
)

// A share is the part of one value that a set of fields has. The zero value is no part.
type share struct {
	isMember bool           // The set has the value itself.
	inner    *fieldpath.Set // what the set has inside the value, or nil
}

// parseShare reads a set in the JSON form of managedFields, as a share of the whole object. A malformed set is no share.
func parseShare(data []byte) share {
	set := fieldpath.NewSet()
	if len(data) == 0 || set.FromJSON(bytes.NewReader(data)) != nil {
		return share{}
	}
	return share{inner: set}
}

func shareOf(e metav1.ManagedFieldsEntry) share {
	data, _ := cmp.Or(e.FieldsV1, new(metav1.FieldsV1)).MarshalJSON() // It only returns the bytes.
	return parseShare(data)
}

func encodeSet(set *fieldpath.Set) string {
	data, _ := set.ToJSON() // Every key in the set came from JSON.
	return string(data)
}

func (s share) exists() bool { return s.isMember || s.inner != nil }

func (s share) set() *fieldpath.Set {
	if s.inner == nil {
		return fieldpath.NewSet()
	}
	return s.inner
}

func (s share) at(step fieldpath.PathElement) share {
	if s.inner == nil {
		return share{}
	}
	inner, _ := s.inner.Children.Get(step)
	return share{isMember: s.inner.Members.Has(step), inner: inner}
}

func (s share) atPath(path fieldpath.Path) share {
	for _, step := range path {
		s = s.at(step)
	}
	return s
}

// steps yields each member or list item in which the share has a part.
func (s share) steps() iter.Seq[fieldpath.PathElement] {
	return func(yield func(fieldpath.PathElement) bool) {
		if s.inner == nil {
			return
		}
		more := true
		s.inner.Members.Iterate(func(step fieldpath.PathElement) { more = more && yield(step) })
		s.inner.Children.Iterate(func(step fieldpath.PathElement) { more = more && (s.inner.Members.Has(step) || yield(step)) })
	}
}

// owners says who has set one value, or something inside it.
type owners struct {
	applied  share // our entry in managedFields
	recorded share // our annotation

	// Another manager keeps a field that we stop setting only if it has applied the field. An update may have
	// been a restore, which gives a tool every field.
	appliers, updaters []share
}

// ownersOf reads a child's managedFields and its record.
func ownersOf(manager string, entries []metav1.ManagedFieldsEntry, record string) owners {
	o := owners{recorded: parseShare([]byte(record))}
	for _, e := range entries {
		switch {
		case e.Operation != metav1.ManagedFieldsOperationApply:
			o.updaters = append(o.updaters, shareOf(e))
		case e.Manager == manager && e.Subresource == "":
			o.applied = shareOf(e)
		default:
			o.appliers = append(o.appliers, shareOf(e))
		}
	}
	return o
}

func (o owners) at(step fieldpath.PathElement) owners {
	inside := func(shares []share) (inner []share) {
		for _, s := range shares {
			if s = s.at(step); s.exists() {
				inner = append(inner, s)
			}
		}
		return inner
	}
	return owners{applied: o.applied.at(step), recorded: o.recorded.at(step), appliers: inside(o.appliers), updaters: inside(o.updaters)}
}

func (o owners) member(name string) owners { return o.at(fieldpath.FieldNameElement(name)) }

func (o owners) atPath(names []string) owners {
	for _, name := range names {
		o = o.member(name)
	}
	return o
}

func (o owners) others() []share { return slices.Concat(o.appliers, o.updaters) }

// managers returns the shares from managedFields. Only those show how the server divides a value.
func (o owners) managers() []share {
	if !o.applied.exists() {
		return o.others()
	}
	return append(o.others(), o.applied)
}

func (o owners) isOurs() bool { return o.applied.exists() || o.recorded.exists() }

// isAtomic reports whether the value has managers, and none of them has it in parts.
func (o owners) isAtomic() bool {
	managers := o.managers()
	return len(managers) > 0 && !slices.ContainsFunc(managers, func(s share) bool { return s.inner != nil })
}

// isKept reports whether another manager has applied the value itself, and not only something inside it.
func (o owners) isKept() bool {
	return slices.ContainsFunc(o.appliers, func(s share) bool { return s.isMember })
}

// hasAdditions reports whether another manager has added something to our value. An updater that also has our
// fields there has written the value whole, with the server's defaults, and so has added nothing.
func (o owners) hasAdditions() bool {
	ours := o.applied.set().Union(o.recorded.set())
	return len(o.appliers) > 0 || slices.ContainsFunc(o.updaters, func(s share) bool { return s.inner != nil && s.inner.Intersection(ours).Empty() })
}

// items returns the owners of a list's items, by the canonical form of their keys.
func (o owners) items() map[string]owners {
	byKey := map[string]owners{}
	for _, s := range append(o.managers(), o.recorded) {
		for step := range s.steps() {
			byKey[mergepatch.Canonical(keyIn(step))] = o.at(step)
		}
	}
	return byKey
}

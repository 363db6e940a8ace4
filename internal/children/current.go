package children

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/write"
)

// A state is one version of a child, and what is wanted of that version.
type state struct {
	obj    api.Object          // nil if the child is absent
	doc    mergepatch.Document // obj's JSON, less the server's bookkeeping
	owners owners
	body   mergepatch.Document // what to apply: the child's body, the values that are carried over, and the record

	isCurrent  bool // The child needs no write.
	needsPatch bool // An apply would not do what owners say.
}

var recordPath = []string{"metadata", "annotations", recordAnnotation}

// absent returns the state of a child that is yet to be created.
func (c *child) absent() *state {
	return &state{body: withValue(c.body, encodeRecord(c.wantedPaths(owners{})), recordPath...)}
}

// examine compares a stored child with the wanted object.
//
// A comparison of values would fight the server's defaults and its webhooks. So examine asks whether the child has the
// hash of the wanted object, and whether our entry in managedFields still has each wanted field. Whoever changes or
// removes a field takes it out of that entry.
func (c *child) examine(obj api.Object) (*state, error) {
	s := &state{obj: obj, doc: write.ContentOf(obj), body: c.body}
	if s.doc == nil {
		return nil, api.Misusef("the stored object cannot be encoded as a %v", c.Type.Go)
	}
	entries := obj.GetManagedFields()
	if c.isFake {
		entries = nil
	}
	s.owners = ownersOf(c.set.Manager, entries, obj.GetAnnotations()[recordAnnotation])
	paths := c.wantedPaths(s.owners)
	carried := c.carryOver(s)

	judge := judge{comparesAtomic: c.Type.Form != api.BuiltIn}
	record := valueAt(s.doc, recordPath...)
	hasValues := obj.GetAnnotations()[hashAnnotation] == c.hash && c.hasUnhashed(s) &&
		judge.object(c.schema, s.owners, withValue(s.body, record, recordPath...), s.doc)
	if hasValues { // Our entry then has the wanted paths, with the keys that the server really uses.
		applied := s.owners.applied.set().RecursiveDifference(carried.Union(c.marks()))
		paths = paths.Union(applied)
		s.isCurrent = record != nil && covers(s.owners.recorded, applied) || encodeRecord(paths) == nil
	}
	s.body = withValue(s.body, encodeRecord(paths), recordPath...)
	if c.isFake {
		s.isCurrent = c.isSameInGoType(s.doc, c.target(s, s.doc, nil))
	}
	return s, nil
}

// hasUnhashed reports whether the child has those of the wanted values that the hash leaves out.
func (c *child) hasUnhashed(s *state) bool {
	stored := listAt(s.doc, "metadata", "ownerReferences")
	for _, ref := range listAt(c.body, "metadata", "ownerReferences") {
		if !slices.ContainsFunc(stored, func(other any) bool { return mergepatch.Equal(ref, other) }) {
			return false
		}
	}
	if !c.Resource.IsSecrets() {
		return true
	}
	for name, value := range objectAt(c.body, "data") {
		if kept := valueAt(s.doc, "data", name); kept != value && (kept != nil || value != "") {
			return false
		}
	}
	return true
}

// isSameInGoType reports whether target, once it is decoded and encoded again, is stored.
func (c *child) isSameInGoType(stored, target mergepatch.Document) bool {
	data, _ := json.Marshal(target) // It was parsed from JSON.
	obj, _, err := c.Type.Decode(c.Resource, api.Raw{Data: data})
	return err == nil && mergepatch.Equal(write.ContentOf(obj), stored)
}

// A judge says whether our entry in managedFields has just the wanted fields, and their lists are in the wanted order.
type judge struct {
	// In a custom resource, an object that has lost all its members looks like one that is atomic. So there the value of
	// an atomic object is compared too.
	comparesAtomic bool
	ignoresOrder   bool
}

func (j judge) value(f mergepatch.Field, o owners, wanted, stored any) bool {
	if wanted != nil && isHollow(wanted) && o.applied.inner == nil {
		// The server does not record an empty list that merges, and whoever first adds to an empty map takes the map over.
		isRemoved, isReplaced := stored == nil && f.IsPointerStruct(), o.isAtomic() && !isHollow(stored)
		return o.applied.isMember || !isRemoved && !isReplaced
	}
	switch wanted := wanted.(type) {
	case mergepatch.Document:
		if o.applied.inner == nil && o.applied.isMember {
			return !j.comparesAtomic || holds(stored, wanted)
		}
		return j.object(f.Schema, o, wanted, objectAt(stored))
	case []any:
		if o.applied.inner == nil {
			return o.applied.isMember
		}
		return j.list(f, o, wanted, listAt(stored))
	}
	return o.applied.exists() || wanted == nil
}

func (j judge) object(s *mergepatch.Schema, o owners, wanted, stored mergepatch.Document) bool {
	for step := range o.applied.steps() {
		if step.FieldName == nil || !hasMember(wanted, *step.FieldName) {
			return false
		}
	}
	for name, value := range wanted {
		inner := j
		inner.ignoresOrder = j.ignoresOrder || name == "metadata" // The order of finalizers and owners means nothing.
		if !inner.value(s.Member(name), o.member(name), value, stored[name]) {
			return false
		}
	}
	return true
}

func (j judge) list(f mergepatch.Field, o owners, wanted, stored []any) bool {
	keys, _ := keysOf(f, o)
	steps := slices.Collect(o.applied.steps())
	applied := make([]any, len(steps))
	for i, step := range steps {
		applied[i] = keyIn(step)
	}
	if len(applied) != len(wanted) {
		return false
	}
	inApplied, inStored, last := keys.find(applied, wanted), keys.find(stored, wanted), absent
	for n, item := range wanted {
		if inApplied[n] == absent || inStored[n] != absent && inStored[n] < last && !j.ignoresOrder {
			return false
		}
		var kept any
		if inStored[n] != absent { // A webhook may have removed the item.
			last, kept = inStored[n], stored[inStored[n]]
		}
		if !j.value(mergepatch.Field{Schema: f.Schema.Item()}, o.at(steps[inApplied[n]]), item, kept) {
			return false
		}
	}
	return true
}

// checkStored returns an error if the server has dropped a wanted value. Our entry in managedFields has such a field all
// the same, so no further write is sent, and each later call finds the same error.
func (c *child) checkStored(s *state) error {
	if c.isFake || c.owner.isOrphaning() {
		return nil
	}
	wanted := c.body
	if c.Type.Form == api.Custom {
		wanted = withDefaultedFalses(mergepatch.Field{Schema: c.schema}, s.owners, wanted, s.doc).(mergepatch.Document)
	}
	return c.CheckStored(nil, wanted, s.doc)
}

// withDefaultedFalses returns a copy of a wanted value that spells out each omitted false which is stored as true, although
// no other manager has set it. Such a true is a CRD's default.
func withDefaultedFalses(f mergepatch.Field, o owners, wanted, stored any) any {
	switch wanted := wanted.(type) {
	case mergepatch.Document:
		result := maps.Clone(wanted)
		for name, value := range objectAt(stored) {
			if member := f.Schema.Member(name); hasMember(wanted, name) {
				result[name] = withDefaultedFalses(member, o.member(name), wanted[name], value)
			} else if value == true && member.OmitsZero && len(o.member(name).others()) == 0 {
				result[name] = false
			}
		}
		return result
	case []any:
		stored, result := listAt(stored), slices.Clone(wanted)
		keys, merges := keysOf(f, o)
		byKey := o.items()
		for n, i := range keys.find(stored, wanted) {
			if !merges && len(stored) == len(wanted) {
				i = n
			}
			if i != absent {
				result[n] = withDefaultedFalses(mergepatch.Field{Schema: f.Schema.Item()}, byKey[keys.text(stored[i])], wanted[n], stored[i])
			}
		}
		return result
	}
	return wanted
}

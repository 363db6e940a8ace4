package mergepatch

import (
	"fmt"
	"maps"
	"slices"
)

// Onto restates the Edit as an Edit of live, which is the server's whole object, so that the fields that the
// Go type does not know are kept. view is live as the Go type shows it. Onto fails if a stored list item has
// unknown fields and nothing says which edited item, if any, the stored item became.
func (e Edit) Onto(live, view Document) (Edit, error) {
	wanted := rebase(view, e.Before, e.After)
	m, result := merger{zeros: e.StoreZeros}, maps.Clone(live)
	for _, name := range e.Changed() {
		if err := m.member(result, "", name, e.Schema, view, wanted); err != nil {
			return Edit{}, err
		}
	}
	return Edit{Before: live, After: result}, nil
}

// Replace returns wanted, with the fields of live that the Go type does not know. view and
// the error are as in Onto.
func (s *Schema) Replace(live, view, wanted Document) (Document, error) {
	return merger{zeros: true}.object("", s, live, view, wanted)
}

type merger struct{ zeros bool }

func (m merger) object(prefix string, s *Schema, live, view, wanted Document) (Document, error) {
	result := maps.Clone(live)
	if result == nil {
		result = Document{}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(view)), maps.Keys(wanted))
	slices.Sort(names) // The order decides which of several errors is returned.
	for _, name := range slices.Compact(names) {
		if err := m.member(result, prefix, name, s, view, wanted); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// member sets one member of result, which starts as a copy of the live object.
func (m merger) member(result Document, prefix, name string, s *Schema, view, wanted Document) (err error) {
	f, path := s.Member(name), prefix+name
	live, stored := result[name]
	old, had := view[name]
	value, kept := wanted[name]
	switch {
	case kept && !stored && !m.zeros && had && Equal(old, value):
	case kept && !stored:
		result[name] = value
	case kept:
		result[name], err = m.value(path, f, live, old, value)
	case f.IsZeroStruct() && hasUnknown(f.Schema, live, old):
		result[name], err = m.value(path, f, live, old, Document{})
	case f.isZeroArray() && hasUnknown(f.Schema, live, old):
		err = fmt.Errorf("%s has fields that the Go type does not know, and would be removed for being zero", path)
	default:
		delete(result, name)
	}
	return err
}

func (m merger) value(path string, f Field, live, view, wanted any) (any, error) {
	liveObject, liveIsObject := live.(Document)
	if object, ok := wanted.(Document); ok && liveIsObject {
		viewObject, _ := view.(Document)
		return m.object(path+".", f.Schema, liveObject, viewObject, object)
	}
	if view != nil && Equal(view, wanted) {
		return live, nil
	}
	liveList, liveIsList := live.([]any)
	if list, ok := wanted.([]any); ok && liveIsList {
		viewList, _ := view.([]any)
		return m.list(path, f, liveList, viewList, list)
	}
	return wanted, nil
}

// hasUnknown reports whether live has a field that the Go type lacks. view is live as the Go type shows it.
// A field that view lacks may still be known, because the Go type omits some zero values.
func hasUnknown(s *Schema, live, view any) bool {
	switch live := live.(type) {
	case Document:
		view, _ := view.(Document)
		for name, value := range live {
			f := s.Member(name)
			if _, shown := view[name]; !shown && !f.known || hasUnknown(f.Schema, value, view[name]) {
				return true
			}
		}
	case []any:
		view, _ := view.([]any)
		for i, item := range live {
			if i >= len(view) || hasUnknown(s.Item(), item, view[i]) {
				return true
			}
		}
	}
	return false
}

// hasOmittedZero reports whether live has a zero value that view, the Go type's form of it, leaves out. If
// that zero is not sent back, the server may put a default in its place.
func hasOmittedZero(live, view any) bool {
	switch live := live.(type) {
	case Document:
		view, _ := view.(Document)
		for name, value := range live {
			if _, shown := view[name]; !shown && value != nil && IsEmpty(value) || hasOmittedZero(value, view[name]) {
				return true
			}
		}
	case []any:
		view, _ := view.([]any)
		for i := range min(len(live), len(view)) {
			if hasOmittedZero(live[i], view[i]) {
				return true
			}
		}
	}
	return false
}

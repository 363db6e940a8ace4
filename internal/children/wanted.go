package children

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/reconq/reconq/internal/mergepatch"
)

// EncodeWanted returns the fields that the struct v sets, for an apply. A zero field is left out if
// it is tagged omitempty or omitzero, or if allOptional. Any other field, a pointer that is not nil,
// a map's entry and a list's item are set even to zero.
//
// Many a spec is tagged omitempty, so one that is all zeros still sets those of its fields that are not.
func EncodeWanted(v any, allOptional bool) (mergepatch.Document, error) {
	doc, err := mergepatch.Encode(v)
	if err != nil {
		return nil, err
	}
	wanted{root: reflect.TypeOf(v).Elem(), allOptional: allOptional}.value(mergepatch.SchemaOf(reflect.TypeOf(v)), reflect.ValueOf(v), doc)
	return doc, nil
}

type wanted struct {
	root        reflect.Type
	allOptional bool
}

// value returns what v sets, or nil. encoded is v's JSON, and is edited in place.
func (w wanted) value(s *mergepatch.Schema, v reflect.Value, encoded any) any {
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	if s == nil || !v.IsValid() {
		return encoded
	}
	object, _ := encoded.(mergepatch.Document)
	list, _ := encoded.([]any)
	switch {
	case s.Fields != nil:
		if object != nil { // encoding/json leaves out two embedded fields that have one name.
			w.fields(s, v, object)
		}
	case encoded == nil:
		return emptyOf(v.Type())
	case v.Kind() == reflect.Map:
		for key, entry := range v.Seq2() {
			if name := fmt.Sprint(key); hasMember(object, name) {
				object[name] = w.value(s.Element, entry, object[name])
			}
		}
	default:
		for i := range list {
			list[i] = w.value(s.Element, v.Index(i), list[i])
		}
	}
	return encoded
}

func (w wanted) fields(s *mergepatch.Schema, v reflect.Value, object mergepatch.Document) {
	for name, f := range s.Fields {
		value, err := v.FieldByIndexErr(f.Index)
		if err != nil {
			continue // It lies in an embedded pointer that is nil.
		}
		optional := w.allOptional || hasOmitTag(v.Type().FieldByIndex(f.Index))
		isSpec := name == "spec" && v.Type() == w.root
		var set any
		if !optional || hasMember(object, name) && (isSpec || !value.IsZero()) {
			set = w.value(f.Schema, value, object[name])
		}
		if members, _ := set.(mergepatch.Document); set == nil || optional && f.IsZeroStruct() && len(members) == 0 {
			delete(object, name)
		} else {
			object[name] = set
		}
	}
}

func hasOmitTag(f reflect.StructField) bool {
	options := strings.Split(f.Tag.Get("json"), ",")[1:]
	return slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
}

func hasMember(object mergepatch.Document, name string) bool {
	_, ok := object[name]
	return ok
}

// emptyOf returns the JSON of an empty map or slice. A nil one is encoded as null, which sets nothing.
func emptyOf(t reflect.Type) any {
	switch {
	case t.Kind() == reflect.Map:
		return mergepatch.Document{}
	case t.Elem().Kind() == reflect.Uint8:
		return ""
	}
	return []any{}
}

package api

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

var zeroValues = [][]byte{[]byte("false"), []byte("0"), []byte(`""`), []byte("[]"), []byte("{}")}

// mayOmitZero reports whether an object's JSON may have a zero value that the Go type would leave out when it
// is encoded again, so that the server would put its default there. It goes by members' names alone, and so
// errs towards true.
func (t Type) mayOmitZero(data []byte) bool {
	names := omittedNamesOf(t.Go)
	for {
		end := bytes.Index(data, []byte(`":`))
		if end < 0 {
			return false
		}
		value := bytes.TrimLeft(data[end+2:], " ")
		isZero := slices.ContainsFunc(zeroValues, func(zero []byte) bool { return len(value) > 0 && value[0] == zero[0] && bytes.HasPrefix(value, zero) })
		if isZero && names.Has(string(data[bytes.LastIndexByte(data[:end], '"')+1:end])) {
			return true
		}
		data = value
	}
}

var omittedNames sync.Map // from a reflect.Type to its sets.Set[string]

// omittedNamesOf returns the JSON names of the fields, at any depth, whose zero value is not encoded and is
// not told apart from their absence.
func omittedNamesOf(t reflect.Type) sets.Set[string] {
	if names, ok := omittedNames.Load(t); ok {
		return names.(sets.Set[string])
	}
	names, seen := sets.New[string](), sets.New[reflect.Type]()
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		if seen.Has(t) {
			return
		}
		seen.Insert(t)
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			visit(t.Elem())
		case reflect.Struct:
			for f := range t.Fields() {
				name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
				if kind := f.Type.Kind(); strings.Contains(options, "omit") && kind != reflect.Pointer && kind != reflect.Struct {
					names.Insert(cmp.Or(name, f.Name))
				}
				visit(f.Type)
			}
		}
	}
	visit(t)
	omittedNames.Store(t, names)
	return names
}

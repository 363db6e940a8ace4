package mergepatch

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

var (
	zeros     = []any{false, json.Number("0"), "", []any{}, Document{}}
	zeroTexts = [][]byte{[]byte("false"), []byte("0"), []byte(`""`), []byte("[]"), []byte("{}")}
)

// OmitsZeroOf reports whether an object's JSON has a zero value that the Go type leaves out when it is encoded
// again, so that a server would put its default there. s must be a result of SchemaOf.
//
// It runs for every object that is cached. So it parses the JSON only if a quick search finds a zero under a name
// that the Go type omits somewhere.
func (s *Schema) OmitsZeroOf(data []byte) bool {
	for rest := data; s != nil; {
		end := bytes.Index(rest, []byte(`":`))
		if end < 0 {
			break
		}
		value := bytes.TrimLeft(rest[end+2:], " ")
		isZero := slices.ContainsFunc(zeroTexts, func(zero []byte) bool { return len(value) > 0 && value[0] == zero[0] && bytes.HasPrefix(value, zero) })
		if isZero && s.omittedNames[string(rest[bytes.LastIndexByte(rest[:end], '"')+1:end])] {
			doc, _ := Parse(data)
			return s.omitsZeroIn(doc)
		}
		rest = value
	}
	return false
}

func (s *Schema) omitsZeroIn(v any) bool {
	switch v := v.(type) {
	case Document:
		for name, value := range v {
			if f := s.Member(name); f.omitsZero && slices.ContainsFunc(zeros, func(zero any) bool { return Equal(zero, value) }) || f.Schema != nil && f.Schema.omitsZeroIn(value) {
				return true
			}
		}
	case []any:
		return s.Item() != nil && slices.ContainsFunc(v, s.Item().omitsZeroIn)
	}
	return false
}

// omitsZero is Field.omitsZero for a struct's field of this type, whose JSON tag has these options.
func omitsZero(t reflect.Type, options string) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Struct, reflect.Array:
		return false
	case reflect.Map, reflect.Slice: // omitzero leaves out only a nil one, and a json.RawMessage keeps any value.
		return strings.Contains(options, "omitempty") && !t.Implements(reflect.TypeFor[json.Marshaler]())
	}
	return strings.Contains(options, "omit")
}

package mergepatch

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// OmitsZeroOf reports whether an object's JSON has a zero value that the Go type leaves out when it is encoded
// again, so that a server would put its default there. s must be a result of SchemaOf.
//
// It runs for every object that is cached. So it walks the JSON only if a quick search finds a zero under a name
// that the Go type omits somewhere.
func (s *Schema) OmitsZeroOf(data []byte) bool {
	for at := 0; s != nil; {
		colon := bytes.IndexByte(data[at:], ':')
		if colon < 0 {
			break
		}
		at += colon + 1
		if colon > 0 && data[at-2] == '"' && startsWithZero(data[at:]) &&
			s.omittedNames[string(data[bytes.LastIndexByte(data[:at-2], '"')+1:at-2])] {
			d := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
			return s.omitsZeroIn(d)
		}
	}
	return false
}

// startsWithZero reports whether the first JSON value in data is false, 0, "", [] or {}.
func startsWithZero(data []byte) bool {
	data = skipSpace(data)
	if len(data) < 2 {
		return false
	}
	switch data[0] {
	case 'f':
		return true
	case '"':
		return data[1] == '"'
	case '[':
		return bytes.HasPrefix(skipSpace(data[1:]), []byte("]"))
	case '{':
		return bytes.HasPrefix(skipSpace(data[1:]), []byte("}"))
	case '0':
		rest := bytes.TrimLeft(data, "0.")
		return len(rest) == 0 || rest[0] < '1' || rest[0] > '9'
	}
	return false
}

// skipSpace also skips the colon after a member's name.
func skipSpace(data []byte) []byte {
	for len(data) > 0 && (data[0] <= ' ' || data[0] == ':') {
		data = data[1:]
	}
	return data
}

// omitsZeroIn reports whether the decoder's next value holds a zero that the Go type omits. It stops reading
// at the first such zero. It also returns true for malformed JSON.
func (s *Schema) omitsZeroIn(d *jsontext.Decoder) bool {
	kind := d.PeekKind()
	if s == nil || kind != '{' && kind != '[' {
		return d.SkipValue() != nil
	}
	_, _ = d.ReadToken() // PeekKind has seen it.
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		f := Field{Schema: s.Item()}
		if kind == '{' {
			name, err := d.ReadToken()
			if err != nil {
				return true
			}
			f = s.Member(name.String())
		}
		if f.OmitsZero && startsWithZero(d.UnreadBuffer()) || f.Schema.omitsZeroIn(d) {
			return true
		}
	}
	_, err := d.ReadToken()
	return err != nil
}

// omitsZero is Field.OmitsZero for a struct's field of this type, whose JSON tag has these options.
func omitsZero(t reflect.Type, options string) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Struct, reflect.Array:
		return false
	case reflect.Map, reflect.Slice: // omitzero leaves out only a nil one, and a json.RawMessage keeps any value.
		return strings.Contains(options, "omitempty") && !t.Implements(reflect.TypeFor[json.Marshaler]())
	}
	return strings.Contains(options, "omit")
}

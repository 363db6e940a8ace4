// Package mergepatch turns a change to a Go value into a patch that keeps the fields
// which the Go type does not know.
//
// A merge patch leaves alone the fields that it does not name. But it replaces a list whole, and removes a
// struct that has become zero, so the unknown fields inside the list or struct are lost. The usual patch
// libraries cannot keep those fields, because they never see the stored object.
package mergepatch

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
)

// A Document is a JSON object. Its numbers are json.Numbers, so none is rounded. No exported function of
// this package changes a Document that it is given.
type Document = map[string]any

// errNotObject does not quote the input, which may be a Secret.
var errNotObject = errors.New("it is not a JSON object")

// Parse reads a JSON object.
func Parse(data []byte) (doc Document, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&doc) != nil || doc == nil || len(bytes.Trim(data[decoder.InputOffset():], " \t\r\n")) > 0 {
		return nil, errNotObject
	}
	return doc, nil
}

// Encode returns the Document that encoding/json makes of v, less the nulls that v's
// type reads the same as an absent field. Any null that is left means something.
func Encode(v any) (Document, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	doc, err := Parse(data)
	SchemaOf(reflect.TypeOf(v)).dropNulls(doc)
	return doc, err
}

func (s *Schema) dropNulls(v any) {
	if s == nil {
		return
	}
	switch v := v.(type) {
	case Document:
		for name, value := range v {
			if value == nil && s.Fields != nil {
				delete(v, name)
			}
			s.Member(name).Schema.dropNulls(value)
		}
	case []any:
		for _, item := range v {
			s.Element.dropNulls(item)
		}
	}
}

// Equal reports whether two JSON values are the same.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case Document:
		b, ok := b.(Document)
		if !ok || len(a) != len(b) {
			return false
		}
		for name, value := range a {
			if other, ok := b[name]; !ok || !Equal(value, other) {
				return false
			}
		}
		return true
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	}
	return a == b
}

// IsEmpty reports whether a value is null, zero or empty, or an object of only such values.
func IsEmpty(v any) bool {
	switch v := v.(type) {
	case Document:
		for _, value := range v {
			if !IsEmpty(value) {
				return false
			}
		}
		return true
	case []any:
		return len(v) == 0
	}
	return v == nil || v == "" || v == false || v == json.Number("0")
}

func holdsNull(v any) bool {
	switch v := v.(type) {
	case Document:
		for _, value := range v {
			if holdsNull(value) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(v, holdsNull)
	}
	return v == nil
}

func isContainer(v any) bool {
	switch v.(type) {
	case Document, []any:
		return true
	}
	return false
}

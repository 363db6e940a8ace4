package api

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	kubejson "sigs.k8s.io/json"
)

// sigs.k8s.io/json, which the API server and client-go use, defines how JSON decodes into a Go type. json/v2
// is over twice as fast, and is set up here to give the same values. Any input that json/v2 refuses is
// decoded again by sigs.k8s.io/json, so every error comes from the latter.

var likeKubernetes = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	json.MatchCaseInsensitiveNames(false),
	jsonv1.ReportErrorsWithLegacySemantics(false), // It would scan the input twice.
	// json/v2 imitates these two imperfectly, so it is made to refuse the rare inputs that need them.
	jsontext.AllowDuplicateNames(false), jsonv1.StringifyWithLegacySemantics(false),
)

// unmarshal fills the zero value that into points to. It reports whether data has a field that
// the Go type lacks.
func unmarshal(data []byte, into any) (hasUnknown bool, err error) {
	v := reflect.ValueOf(into).Elem()
	if options := optionsFor(v.Type()); options != nil {
		err = json.Unmarshal(data, into, options, json.RejectUnknownMembers(true))
		if hasUnknown = errors.Is(err, json.ErrUnknownName); hasUnknown {
			v.SetZero()
			err = json.Unmarshal(data, into, options)
		}
		if err == nil {
			return hasUnknown, nil
		}
		v.SetZero()
	}
	unknown, err := kubejson.UnmarshalStrict(data, into, kubejson.DisallowUnknownFields)
	return len(unknown) > 0, err
}

// undecodableField is undecodable for an error of unmarshal. sigs.k8s.io/json names no field when an unmarshal
// method fails, as that of a Quantity or a Time can, so the error then names the field at which json/v2 stops.
// into is a zero value.
func undecodableField(err error, data []byte, into any) error {
	_, hasField := errors.AsType[*stdjson.UnmarshalTypeError](err)
	refusal, ok := errors.AsType[*json.SemanticError](json.Unmarshal(data, into, likeKubernetes))
	if hasField || !ok || refusal.JSONPointer == "" {
		return undecodable(err)
	}
	path := strings.Join(slices.Collect(refusal.JSONPointer.Tokens()), ".")
	return fmt.Errorf("cannot be decoded: field %.200q is not a valid %v", path, refusal.GoType)
}

var optionsByType sync.Map // from a reflect.Type to its json.Options

// optionsFor returns nil for a type that json/v2 could decode differently.
func optionsFor(t reflect.Type) json.Options {
	known, ok := optionsByType.Load(t)
	if !ok {
		known = chooseOptions(t)
		optionsByType.Store(t, known)
	}
	options, _ := known.(json.Options)
	return options
}

func chooseOptions(t reflect.Type) json.Options {
	withIntegers := json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(unmarshalAny), json.UnmarshalFromFunc(unmarshalAnyMap)))
	parts := map[reflect.Type]bool{}
	switch {
	case differsInV2(t, parts):
		return nil
	case t == reflect.TypeFor[map[string]any](): // readAny lets the last of a repeated name win, so no search for one is needed.
		return json.JoinOptions(likeKubernetes, withIntegers, jsontext.AllowDuplicateNames(true))
	case parts[reflect.TypeFor[any]()]:
		return json.JoinOptions(likeKubernetes, withIntegers)
	}
	return likeKubernetes // Unmarshalers would cost a look-up for each field.
}

// differsInV2 adds t and its parts to seen, and reports whether json/v2 could give another value for any.
func differsInV2(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface: // unmarshalAny is not called for a named type.
		return t.NumMethod() == 0 && t != reflect.TypeFor[any]()
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return differsInV2(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			options := strings.Split(f.Tag.Get("json"), ",")[1:]
			if slices.ContainsFunc(options, differsAsOption) || (f.IsExported() || f.Anonymous) && differsInV2(f.Type, seen) {
				return true
			}
		}
	}
	return t == reflect.TypeFor[stdjson.Number]()
}

// differsAsOption is true for the options of a tag that only json/v2 obeys.
func differsAsOption(option string) bool { return option == "embed" || strings.Contains(option, ":") }

// unmarshalAny differs from json/v2's own in that it keeps an integer as an int64.
func unmarshalAny(d *jsontext.Decoder, into *any) (err error) {
	*into, err = readAny(d)
	return err
}

func unmarshalAnyMap(d *jsontext.Decoder, into *map[string]any) (err error) {
	if *into != nil || d.PeekKind() != '{' {
		return errors.ErrUnsupported // json/v2 then does it.
	}
	*into, err = readAnyMap(d)
	return err
}

func readAny(d *jsontext.Decoder) (any, error) {
	switch d.PeekKind() {
	case '{':
		return readAnyMap(d)
	case '[':
		list := []any{}
		err := readSequence(d, ']', func() error {
			item, err := readAny(d)
			list = append(list, item)
			return err
		})
		return list, err
	case '"':
		return readString(d)
	}
	value, err := d.ReadValue()
	if err != nil {
		return nil, err
	}
	switch value.Kind() {
	case 'n':
		return nil, nil
	case 't', 'f':
		return value.Kind() == 't', nil
	}
	if !bytes.Contains(value, []byte(".")) {
		if n, err := strconv.ParseInt(string(value), 10, 64); err == nil {
			return n, nil
		}
	}
	return strconv.ParseFloat(string(value), 64)
}

func readAnyMap(d *jsontext.Decoder) (map[string]any, error) {
	m := map[string]any{}
	return m, readSequence(d, '}', func() error {
		name, err := readString(d)
		if err == nil {
			m[name], err = readAny(d)
		}
		return err
	})
}

func readString(d *jsontext.Decoder) (string, error) {
	token, err := d.ReadToken()
	if err != nil {
		return "", err
	}
	return token.String(), nil
}

// readSequence reads an object or an array, and calls element for each member or item.
func readSequence(d *jsontext.Decoder, closing jsontext.Kind, element func() error) error {
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != closing {
		err = element()
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

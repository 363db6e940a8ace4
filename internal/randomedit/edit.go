package randomedit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// A Case is one value and one edit.
type Case struct {
	seed             uint64
	narrow, complete reflect.Type
	Stored           json.RawMessage // the value, with its unknown fields if it has any
}

// New returns a Case for a narrow struct type. Every third has no unknown fields.
func New(seed uint64, narrow reflect.Type) Case {
	c := Case{seed: seed, narrow: narrow, complete: widen(narrow, false)}
	filled := c.complete
	if seed%3 == 0 {
		filled = narrow
	}
	value := reflect.New(filled)
	(&editor{Rand: rand.New(rand.NewPCG(seed, 2)), prefix: "old"}).fill(value.Elem(), filled)
	convert(value.Interface(), &c.Stored)
	return c
}

// Edit changes the value that v points to, which is of either type.
func (c Case) Edit(v any) {
	(&editor{Rand: rand.New(rand.NewPCG(c.seed, 3)), prefix: "new"}).edit(reflect.ValueOf(v).Elem(), c.narrow)
}

// Check returns an error unless stored is what an update with the complete type would store.
func (c Case) Check(stored any) error {
	want, got := reflect.New(c.complete).Interface(), reflect.New(c.complete).Interface()
	convert(c.Stored, want)
	c.Edit(want)
	convert(stored, got)
	var wantJSON, gotJSON any
	convert(want, &wantJSON)
	convert(got, &gotJSON)
	if !reflect.DeepEqual(gotJSON, wantJSON) {
		return fmt.Errorf("seed %d, %v\nfrom %s\ngot  %s\nwant %s", c.seed, c.narrow, c.Stored, encode(gotJSON), encode(wantJSON))
	}
	return nil
}

func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

func convert(from, into any) {
	if err := kjson.Unmarshal(encode(from), into); err != nil {
		panic(err)
	}
}

// An editor walks a value by the narrow type's fields, so it does the same to both types.
type editor struct {
	*rand.Rand
	prefix string
	names  int
}

var samples = []any{
	"", "a", `"}`, false, true, int64(0), int64(-1), int64(1<<53 + 1), int64(1<<63 - 1), uint8(0), uint8(7),
	0.0, 0.1, 1e21, float32(0), float32(0.1), []byte(nil), []byte{}, []byte{0, 255}, net.IP(nil), net.ParseIP("10.0.0.1"), net.ParseIP("::1"),
	words(nil), words{"a", "b"}, metav1.Duration{}, metav1.Duration{Duration: time.Minute},
	json.RawMessage(nil), json.RawMessage(`{"a":null}`), json.RawMessage(`[null,{"b":null}]`), json.RawMessage(`false`), json.RawMessage(`{"c":1}`),
}

var anything = []any{nil, "a", int64(1<<53 + 1), []any{nil}, map[string]any{"a": nil}, map[string]any{"b": []any{map[string]any{"c": nil}}}}

// fill gives a zero value random contents.
func (e *editor) fill(v reflect.Value, t reflect.Type) {
	switch kind := t.Kind(); {
	case isLeaf(t):
		e.setLeaf(v)
	case kind == reflect.Struct:
		for f := range t.Fields() {
			e.fill(v.Field(f.Index[0]), f.Type)
			if f.Name == "Name" {
				e.rename(v)
			}
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			e.fill(v.Index(i), t.Elem())
		}
	case e.IntN(4) == 0: // It stays nil.
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		e.fill(v.Elem(), t.Elem())
	default:
		e.empty(v)
		for range e.IntN(4) {
			e.add(v, t)
		}
	}
}

func (e *editor) setLeaf(v reflect.Value) {
	choices := anything
	if v.Kind() != reflect.Interface {
		choices = slices.DeleteFunc(slices.Clone(samples), func(sample any) bool { return reflect.TypeOf(sample) != v.Type() })
	}
	v.SetZero()
	if choice := choices[e.IntN(len(choices))]; choice != nil {
		v.Set(reflect.ValueOf(choice))
	}
}

func (e *editor) rename(v reflect.Value) {
	e.names++
	v.FieldByName("Name").SetString(fmt.Sprint(e.prefix, e.names))
}

func (e *editor) empty(v reflect.Value) {
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	} else {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
}

// add puts a new element anywhere in a slice, or under a new key of a map.
func (e *editor) add(v reflect.Value, t reflect.Type) {
	if v.IsNil() {
		e.empty(v)
	}
	element := reflect.New(v.Type().Elem()).Elem()
	e.fill(element, t.Elem())
	if v.Kind() == reflect.Slice {
		v.Set(reflect.Append(v, element))
		for i, at := v.Len()-1, e.IntN(v.Len()); i > at; i-- {
			reflect.Swapper(v.Interface())(i, i-1)
		}
		return
	}
	key := reflect.ValueOf(e.Int64())
	if t.Key().Kind() == reflect.String {
		key = reflect.ValueOf(fmt.Sprint("k/~.", key))
	}
	v.SetMapIndex(key, element)
}

// edit does one thing to each list, since JSON does not show an item that is both removed and
// added again.
func (e *editor) edit(v reflect.Value, t reflect.Type) {
	switch kind := t.Kind(); {
	case isLeaf(t):
		e.setLeaf(v)
	case kind == reflect.Struct:
		for f := range t.Fields() {
			if n := e.IntN(10); f.Name == "Name" && n == 0 {
				e.rename(v)
			} else if f.Name != "Name" && n < 4 {
				e.edit(v.Field(f.Index[0]), f.Type)
			}
		}
	case kind == reflect.Array:
		e.edit(v.Index(e.IntN(v.Len())), t.Elem())
	case v.IsNil():
		e.fill(v, t)
	case e.IntN(8) == 0:
		v.SetZero()
	case kind == reflect.Pointer:
		e.edit(v.Elem(), t.Elem())
	case e.IntN(8) == 1:
		e.empty(v)
	case v.Len() == 0 || e.IntN(4) == 0:
		e.add(v, t)
	case kind == reflect.Map:
		e.editMap(v, t)
	default:
		e.editSlice(v, t)
	}
}

func (e *editor) editMap(v reflect.Value, t reflect.Type) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	key := keys[e.IntN(len(keys))]
	var element reflect.Value // The zero Value deletes the key.
	if e.IntN(3) > 0 {
		element = reflect.New(v.Type().Elem()).Elem()
		element.Set(v.MapIndex(key))
		e.edit(element, t.Elem())
	}
	v.SetMapIndex(key, element)
}

func (e *editor) editSlice(v reflect.Value, t reflect.Type) {
	switch i, n := e.IntN(v.Len()), e.IntN(4); {
	case n == 0:
		v.Set(reflect.AppendSlice(v.Slice(0, i), v.Slice(i+1, v.Len())))
	case n == 1 && i > 0:
		// JSON does not show a swap of items that differ only in their unknown fields.
		a, b := reflect.New(t.Elem()).Interface(), reflect.New(t.Elem()).Interface()
		convert(v.Index(i).Addr().Interface(), a)
		convert(v.Index(i-1).Addr().Interface(), b)
		if !slices.Equal(encode(a), encode(b)) {
			reflect.Swapper(v.Interface())(i, i-1)
		}
	default:
		e.edit(v.Index(i), t.Elem())
	}
}

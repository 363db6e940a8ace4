// Package randomedit makes seeded random Go types, values and edits, for the property tests of
// Modify. Each value exists twice: in a narrow type, and in a complete one whose every struct
// has one more field. The same edit is made to both, and the complete one says what must be
// stored.
package randomedit

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// words is a list that encodes itself as one string.
type words []string

func (w words) MarshalText() ([]byte, error) { return []byte(strings.Join(w, " ")), nil }

func (w *words) UnmarshalText(text []byte) error {
	*w = nil
	if len(text) > 0 {
		*w = strings.Fields(string(text))
	}
	return nil
}

var leaves = []reflect.Type{
	reflect.TypeFor[string](), reflect.TypeFor[bool](), reflect.TypeFor[int64](), reflect.TypeFor[uint8](),
	reflect.TypeFor[float64](), reflect.TypeFor[float32](), reflect.TypeFor[[]byte](), reflect.TypeFor[net.IP](),
	reflect.TypeFor[words](), reflect.TypeFor[metav1.Duration](), reflect.TypeFor[json.RawMessage](), reflect.TypeFor[any](),
}

// Type returns a random struct type.
func Type(seed uint64) reflect.Type {
	g := &typeMaker{Rand: rand.New(rand.NewPCG(seed, 1))}
	return g.structure(3, true)
}

type typeMaker struct {
	*rand.Rand
	fields int
}

func (g *typeMaker) structure(depth int, mayHaveName bool) reflect.Type {
	var fields []reflect.StructField
	if mayHaveName && g.IntN(2) == 0 {
		fields = append(fields, reflect.StructField{Name: "Name", Type: leaves[0], Tag: `json:"name"`})
	}
	for range 1 + g.IntN(3) {
		g.fields++
		f := reflect.StructField{Name: fmt.Sprint("F", g.fields), Type: g.any(depth)}
		option := []string{"", ",omitempty", ",omitzero"}[g.IntN(3)]
		if kind := f.Type.Kind(); (kind == reflect.Int64 || kind == reflect.Bool) && g.IntN(2) == 0 {
			option += ",string"
		}
		f.Tag = reflect.StructTag(fmt.Sprintf(`json:"f%d%s"`, g.fields, option))
		if depth > 0 && g.IntN(8) == 0 {
			f.Type, f.Anonymous, f.Tag = g.structure(depth-1, false), true, ""
		}
		fields = append(fields, f)
	}
	return reflect.StructOf(fields)
}

func (g *typeMaker) any(depth int) reflect.Type {
	if depth == 0 || g.IntN(3) == 0 {
		return leaves[g.IntN(len(leaves))]
	}
	inner := g.structure(depth-1, true)
	if g.IntN(4) == 0 {
		inner = g.any(depth - 1)
	}
	switch g.IntN(7) {
	case 0:
		if inner.Kind() == reflect.Struct || inner.Kind() <= reflect.Float64 { // JSON cannot tell nil from a pointer to nil.
			return reflect.PointerTo(inner)
		}
	case 1, 2:
		return reflect.SliceOf(inner)
	case 3:
		return reflect.ArrayOf(2, inner)
	case 4:
		return reflect.MapOf(leaves[2*g.IntN(2)], inner)
	}
	return inner
}

// widen returns t with the field Unknown in each of its structs.
func widen(t reflect.Type, embedded bool) reflect.Type {
	if isLeaf(t) {
		return t
	}
	switch t.Kind() {
	case reflect.Pointer:
		return reflect.PointerTo(widen(t.Elem(), false))
	case reflect.Slice:
		return reflect.SliceOf(widen(t.Elem(), false))
	case reflect.Array:
		return reflect.ArrayOf(t.Len(), widen(t.Elem(), false))
	case reflect.Map:
		return reflect.MapOf(t.Key(), widen(t.Elem(), false))
	}
	var fields []reflect.StructField
	for f := range t.Fields() {
		fields = append(fields, reflect.StructField{Name: f.Name, Type: widen(f.Type, f.Anonymous), Tag: f.Tag, Anonymous: f.Anonymous})
	}
	if !embedded {
		fields = append(fields, reflect.StructField{Name: "Unknown", Type: reflect.TypeFor[json.RawMessage](), Tag: `json:"unknown,omitempty"`})
	}
	return reflect.StructOf(fields)
}

func isLeaf(t reflect.Type) bool {
	return slices.Contains(leaves, t)
}

// An Object is a custom resource whose Spec has something of everything. A type that is made at
// run time can have no methods, and so cannot be written through an informer.
type Object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

// Spec is an Object's.
type Spec struct {
	Embedded
	Address  net.IP           `json:"address,omitempty"`
	Quoted   int64            `json:"quoted,string"`
	Ratio    float32          `json:"ratio"`
	Optional *Item            `json:"optional"`
	Zeroable Embedded         `json:"zeroable,omitzero"`
	Items    []Item           `json:"items"`
	Nameless []Embedded       `json:"nameless,omitempty"`
	Pair     [2]Item          `json:"pair"`
	ByNumber map[int64]*Item  `json:"byNumber"`
	Raw      json.RawMessage  `json:"raw,omitempty"`
	Anything map[string]any   `json:"anything,omitempty"`
	Timeout  *metav1.Duration `json:"timeout,omitempty"`
}

// Embedded is part of a Spec.
type Embedded struct {
	Large int64 `json:"large,omitempty"`
	Words words `json:"words,omitempty"`
}

// An Item is part of a Spec.
type Item struct {
	Name   string     `json:"name"`
	Weight *float64   `json:"weight"`
	Nested []Embedded `json:"nested,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (o *Object) DeepCopyObject() runtime.Object {
	copied := new(Object)
	convert(o, copied)
	return copied
}

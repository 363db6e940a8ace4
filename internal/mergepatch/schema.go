package mergepatch

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A Schema describes the JSON of a Go type. It is nil for a scalar, an interface, and a type that encodes
// itself, since reflection says nothing of their members.
type Schema struct {
	Fields  map[string]Field // of a struct; nil otherwise
	Element *Schema          // of a map, a slice or an array
	isArray bool

	// HidesFields is true if a struct in the type decodes itself, so that a strict decoder
	// cannot tell what it ignores. It is set only in the result of SchemaOf.
	HidesFields bool
	// omittedNames has the name of each field, at any depth, that omits its zero value. Like HidesFields, it is
	// set only in the result of SchemaOf.
	omittedNames map[string]bool
}

// A Field is one member of an object.
type Field struct {
	Schema    *Schema
	Optional  bool   // It is tagged omitempty or omitzero.
	OmitsZero bool   // A JSON value of false, 0, "", [] or {} in it is decoded, and then not encoded again.
	known     bool   // The Go type has room for it.
	Merges    bool   // It is a list that declares that its items merge.
	Pointer   bool   // Its zero value is not its absence.
	MergeKey  string // of its items, if it is a list that declares one
	Index     []int  // for reflect, in a struct
}

// Member describes the member of an object that has the name.
func (s *Schema) Member(name string) Field {
	switch {
	case s == nil:
		return Field{}
	case s.Fields != nil:
		return s.Fields[name]
	}
	return Field{Schema: s.Element, known: true, Pointer: true}
}

// Item returns the Schema of a list's items.
func (s *Schema) Item() *Schema {
	if s == nil {
		return nil
	}
	return s.Element
}

// IsZeroStruct reports whether the member is a struct that is not behind a pointer. When JSON leaves such a
// member out, the struct has become zero. It has not been removed, as a nil pointer or a deleted map entry
// has.
func (f Field) IsZeroStruct() bool { return !f.Pointer && f.Schema != nil && f.Schema.Fields != nil }

// IsPointerStruct reports whether the member is a struct that can be absent.
func (f Field) IsPointerStruct() bool { return f.Pointer && f.Schema != nil && f.Schema.Fields != nil }

// isZeroArray is IsZeroStruct for an array.
func (f Field) isZeroArray() bool { return !f.Pointer && f.Schema != nil && f.Schema.isArray }

var schemas sync.Map // from reflect.Type to *Schema

// SchemaOf returns the Schema of a Go type.
func SchemaOf(t reflect.Type) *Schema {
	if s, ok := schemas.Load(t); ok {
		return s.(*Schema)
	}
	b := builder{seen: map[reflect.Type]*Schema{}, omittedNames: map[string]bool{}}
	s := b.schema(t)
	if s != nil {
		s.HidesFields, s.omittedNames = b.hidesFields, b.omittedNames
	}
	schemas.Store(t, s)
	return s
}

type builder struct {
	seen         map[reflect.Type]*Schema
	hidesFields  bool
	omittedNames map[string]bool
}

var coders = []reflect.Type{
	reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[encoding.TextMarshaler](),
}

func (b *builder) schema(t reflect.Type) *Schema {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if s, ok := b.seen[t]; ok {
		return s
	}
	if pointer := reflect.PointerTo(t); slices.ContainsFunc(coders, pointer.Implements) {
		b.hidesFields = b.hidesFields || mayIgnoreFields(t)
		return nil
	}
	s := new(Schema)
	b.seen[t] = s
	switch t.Kind() {
	case reflect.Struct:
		s.Fields = b.fields(t)
	case reflect.Map, reflect.Slice, reflect.Array:
		s.Element, s.isArray = b.schema(t.Elem()), t.Kind() == reflect.Array
	default:
		delete(b.seen, t)
		return nil
	}
	return s
}

// mayIgnoreFields is false for the standard library's types and apimachinery's, which hold
// a scalar or keep all that they are given.
func mayIgnoreFields(t reflect.Type) bool {
	domain, _, _ := strings.Cut(t.PkgPath(), "/")
	trusted := domain != "main" && !strings.Contains(domain, ".") || strings.HasPrefix(t.PkgPath(), "k8s.io/apimachinery/")
	isScalar := t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
	return !trusted && !isScalar && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// fields goes through embedded structs level by level, since a shallower field hides a
// deeper one of its name.
func (b *builder) fields(t reflect.Type) map[string]Field {
	type embedded struct {
		t       reflect.Type
		index   []int
		pointer bool
	}
	fields, visited := map[string]Field{}, map[reflect.Type]bool{t: true}
	for queue := []embedded{{t: t}}; len(queue) > 0; queue = queue[1:] {
		in := queue[0]
		for f := range in.t.Fields() {
			tag := f.Tag.Get("json")
			name, options, _ := strings.Cut(tag, ",")
			inner, pointer := f.Type, f.Type.Kind() == reflect.Pointer
			if pointer {
				inner = inner.Elem()
			}
			isTagged := options == "embed" && name == "" && honoursEmbed()
			isEmbedded := (f.Anonymous || isTagged && f.IsExported()) && inner.Kind() == reflect.Struct
			index := slices.Concat(in.index, f.Index)
			switch {
			case tag == "-" || !f.IsExported() && !isEmbedded:
			case isTagged && !isEmbedded: // A map takes the members that no field has.
			case isEmbedded && name == "":
				if !visited[inner] {
					visited[inner] = true
					queue = append(queue, embedded{t: inner, index: index, pointer: in.pointer || pointer})
				}
			case !fields[cmp.Or(name, f.Name)].known:
				fields[cmp.Or(name, f.Name)] = Field{
					Schema: b.schema(f.Type), known: true, Pointer: in.pointer || pointer, MergeKey: f.Tag.Get("patchMergeKey"), Index: index,
					Merges: strings.Contains(f.Tag.Get("patchStrategy"), "merge"), Optional: strings.Contains(options, "omit"), OmitsZero: omitsZero(f.Type, options),
				}
				if fields[cmp.Or(name, f.Name)].OmitsZero {
					b.omittedNames[cmp.Or(name, f.Name)] = true
				}
			}
		}
	}
	return fields
}

// honoursEmbed reports whether encoding/json puts the members of a field that is tagged "embed" in the outer
// object, as it does from Go 1.27.
var honoursEmbed = sync.OnceValue(func() bool {
	inner := reflect.StructField{Name: "Inner", Type: reflect.TypeFor[struct{}](), Tag: `json:",embed"`}
	data, _ := json.Marshal(reflect.New(reflect.StructOf([]reflect.StructField{inner})).Interface()) // An error means no.
	return string(data) == "{}"
})

// EncodeStruct returns the Document of the named member of v, which must be a struct. It does so even if v's
// JSON omits the member for being zero. It returns nil if v has no such member.
func EncodeStruct(v any, name string) (Document, error) {
	f := SchemaOf(reflect.TypeOf(v)).Member(name)
	if !f.IsZeroStruct() {
		return nil, nil
	}
	return Encode(reflect.Indirect(reflect.ValueOf(v)).FieldByIndex(f.Index).Addr().Interface())
}

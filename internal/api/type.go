package api

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconq/reconq/internal/flat"
	"github.com/reconq/reconq/internal/mergepatch"
)

// An Object is a pointer to a Kubernetes object.
type Object = interface {
	metav1.Object
	runtime.Object
}

// IsNil reports whether obj is nil, or a nil pointer.
func IsNil(obj Object) bool {
	v := reflect.ValueOf(obj)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

// KeyOf returns an object's namespace and name.
func KeyOf(m metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: m.GetNamespace(), Name: m.GetName()}
}

// A Form is the way in which a Go type holds an object.
type Form uint8

// The forms.
const (
	Custom   Form = iota // a struct of the user's
	BuiltIn              // a struct from k8s.io/api
	Dynamic              // Unstructured
	Metadata             // PartialObjectMetadata
)

// HasProto reports whether the Go type can be read from protobuf.
func (f Form) HasProto() bool { return f == BuiltIn || f == Metadata }

// IsGeneric reports whether the Go type can hold an object of any kind.
func (f Form) IsGeneric() bool { return f == Dynamic || f == Metadata }

// A Type is a Go type that holds objects. It is comparable.
type Type struct {
	Go   reflect.Type // a pointer
	Form Form
}

// MetadataType is the Type of PartialObjectMetadata.
var MetadataType = Type{Go: reflect.TypeFor[*metav1.PartialObjectMetadata](), Form: Metadata}

// TypeOf returns the Type of a Go type that implements Object.
func TypeOf(t reflect.Type) (Type, error) {
	form := Custom
	switch {
	case t.Kind() != reflect.Pointer:
		return Type{Go: t}, Misusef("%v is not a pointer to an API type", t)
	case t == reflect.TypeFor[*unstructured.Unstructured]():
		form = Dynamic
	case t == MetadataType.Go:
		form = Metadata
	case isBuiltIn(t.Elem()):
		form = BuiltIn
	}
	if obj, ok := reflect.New(t.Elem()).Interface().(Object); ok && reflect.TypeOf(obj.DeepCopyObject()) != t {
		return Type{Go: t}, Misusef("DeepCopyObject of a %v returns a %T: it needs a method of its own", t, obj.DeepCopyObject())
	}
	return Type{Go: t, Form: form}, nil
}

// isBuiltIn goes by the package, since custom types get into the built-in scheme, and inherit
// protobuf methods from what they embed.
func isBuiltIn(t reflect.Type) bool { return strings.HasPrefix(t.PkgPath(), "k8s.io/api/") }

// New returns an empty object.
func (t Type) New() Object { return reflect.New(t.Go.Elem()).Interface().(Object) }

// A Decoding is what an object's bytes showed, and its Go value does not.
type Decoding struct {
	HasUnknown  bool // The bytes have a field that the Go type lacks, or a zero value that the type omits.
	LacksStatus bool // The bytes have no status. It is set only for a custom type.
}

// Decode gives the same object whether raw came from a list, a watch or a write,
// although the server states the kind in only some of them. Only a generic type is
// given its kind. An error never quotes the object.
func (t Type) Decode(r *Resource, raw Raw) (obj Object, d Decoding, err error) {
	defer func() {
		if recover() != nil {
			obj, err = nil, errors.New("cannot be decoded: an unmarshal method of the Go type panicked")
		}
	}()
	obj = t.New()
	if raw.Proto {
		err = raw.Decode(obj)
	} else if u, ok := obj.(*unstructured.Unstructured); ok {
		_, err = unmarshal(raw.Data, &u.Object)
	} else if d.HasUnknown, err = unmarshal(raw.Data, obj); err != nil {
		return nil, d, undecodableField(err, raw.Data, t.New())
	}
	if err != nil {
		return nil, d, undecodable(err)
	}
	var kind schema.GroupVersionKind
	if t.Form.IsGeneric() {
		kind = r.GroupVersionKind()
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	return obj, d, nil
}

// Inspect completes the Decoding of an object that is to be cached. Reads need not pay for it.
func (t Type) Inspect(raw Raw, obj Object, d Decoding) Decoding {
	if sized, ok := obj.(interface{ Size() int }); ok && raw.Proto {
		// Protobuf skips unknown fields in silence, but they take up room.
		d.HasUnknown = sized.Size() < len(raw.Data)
	}
	if t.Form == Custom {
		d.LacksStatus = !raw.outlined().hasStatus
		d.HasUnknown = d.HasUnknown || mergepatch.SchemaOf(t.Go).OmitsZeroOf(raw.Data)
	}
	return d
}

// Copy returns a deep copy of obj. A DeepCopyObject that is written by hand is easily left
// behind when its type gains a map, a slice or a pointer, so the method is used only for a
// built-in type, and for a value that cannot be packed.
func Copy(obj Object) Object {
	if !isBuiltIn(reflect.TypeOf(obj).Elem()) {
		if copied, ok := flat.Copy(obj); ok {
			return copied
		}
	}
	return obj.DeepCopyObject().(Object)
}

// Copy is the function Copy for an object of the user's. It also turns each value in an
// Unstructured into what JSON would give, because the methods of that type panic on a value
// such as an int or a map[string]string.
func (t Type) Copy(obj Object) (Object, error) {
	u, ok := obj.(*unstructured.Unstructured)
	if !ok || isJSON(u.Object, 100) {
		return Copy(obj), nil
	}
	data, err := json.Marshal(u.Object)
	if err != nil {
		return nil, Unencodable(err)
	}
	copied := new(unstructured.Unstructured)
	return copied, json.Unmarshal(data, &copied.Object)
}

// isJSON reports whether v would come back from JSON as it is. It gives up below a depth, which
// ends a cycle, and at a float, which may come back as an integer.
func isJSON(v any, depth int) bool {
	switch v := v.(type) {
	case nil, bool, string, int64:
		return true
	case []any:
		return v != nil && depth > 0 && !slices.ContainsFunc(v, func(item any) bool { return !isJSON(item, depth-1) })
	case map[string]any:
		for _, member := range v {
			if depth == 0 || !isJSON(member, depth-1) {
				return false
			}
		}
		return v != nil
	}
	return false
}

// accept returns the Accept header for a form. suffix is "List" for a list.
func (f Form) accept(jsonOnly bool, suffix string) string {
	var conversion, fallback string
	if f == Metadata { // A whole object will do if the server cannot convert.
		conversion, fallback = ";as=PartialObjectMetadata"+suffix+";g=meta.k8s.io;v=v1", ","+runtime.ContentTypeJSON
	}
	asJSON := runtime.ContentTypeJSON + conversion + fallback
	if jsonOnly || !f.HasProto() {
		return asJSON
	}
	return runtime.ContentTypeProtobuf + conversion + "," + asJSON
}

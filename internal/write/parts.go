package write

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/flat"
	"github.com/reconq/reconq/internal/mergepatch"
)

// Making JSON is most of what a write costs, and most writes change only the metadata, the spec or the status.
// So where two objects are to be compared, only the top-level members that differ are encoded.

// topFields returns the fields that obj's struct declares itself, by their names in JSON. There are none if obj
// encodes itself, as an Unstructured does.
func topFields(obj api.Object) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	if schema := mergepatch.SchemaOf(reflect.TypeOf(obj)); schema != nil {
		for name, f := range schema.Fields {
			if field := reflect.ValueOf(obj).Elem().Field(f.Index[0]); len(f.Index) == 1 && field.CanSet() {
				fields[name] = field
			}
		}
	}
	return fields
}

// isZero reports whether a top-level member is a Go zero value. Its JSON need not look empty: a Duration's is "0s".
func isZero(obj api.Object, name string) bool {
	field := reflect.Indirect(topFields(obj)[name])
	return field.IsValid() && field.IsZero()
}

// sameMembers returns the top-level members that are known to be the same in two objects. a may be nil.
func sameMembers(a, b api.Object) sets.Set[string] {
	if reflect.TypeOf(a) != reflect.TypeOf(b) {
		return nil
	}
	same, others := sets.New[string](), topFields(b)
	for name, field := range topFields(a) {
		flat.With(field.Addr().Interface(), func(packed []byte) {
			if flat.Matches(packed, others[name].Addr().Interface()) {
				same.Insert(name)
			}
		})
	}
	return same
}

// sameAuthored is sameMembers, but compares only the part of the metadata that Authored keeps.
func sameAuthored(a, b api.Object) sets.Set[string] {
	same := sameMembers(a, b)
	if same != nil && maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		slices.Equal(a.GetFinalizers(), b.GetFinalizers()) && reflect.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences()) {
		same.Insert("metadata")
	}
	return same
}

// mayDiffer reports, without making JSON, whether the Authored parts of two objects may differ in a top-level
// member for which matters is true.
func mayDiffer(a, b api.Object, matters func(name string) bool) bool {
	schema := mergepatch.SchemaOf(reflect.TypeOf(a))
	if schema == nil {
		return true
	}
	same := sameAuthored(a, b)
	for name := range schema.Fields {
		if name != "apiVersion" && name != "kind" && !same.Has(name) && matters(name) {
			return true
		}
	}
	return false
}

// encodeWithout returns obj's JSON, less its managedFields and the top-level members for which omit is true.
func encodeWithout(obj api.Object, omit func(name string) bool) (mergepatch.Document, error) {
	shallow := reflect.New(reflect.TypeOf(obj).Elem())
	shallow.Elem().Set(reflect.ValueOf(obj).Elem())
	for name, field := range topFields(shallow.Interface().(api.Object)) {
		if omit(name) {
			field.SetZero()
		} else if metadata, ok := field.Addr().Interface().(*metav1.ObjectMeta); ok {
			metadata.ManagedFields = nil
		}
	}
	doc, err := mergepatch.Encode(shallow.Interface())
	if err != nil { // A type may refuse to encode its zero value.
		doc, err = encode(obj)
	}
	maps.DeleteFunc(doc, func(name string, _ any) bool { return omit(name) })
	dropManagedFields(doc)
	return doc, err
}

// encodeDiffering returns the JSON of two objects, less their managedFields and their sameMembers.
func encodeDiffering(a, b api.Object) (x, y mergepatch.Document, err error) {
	same := sameMembers(a, b)
	if x, err = encodeWithout(a, same.Has); err == nil {
		y, err = encodeWithout(b, same.Has)
	}
	return x, y, err
}

// encodeBoth returns the whole JSON of two objects.
func encodeBoth(a, b api.Object) (x, y mergepatch.Document, err error) {
	if x, err = encode(a); err == nil {
		y, err = encode(b)
	}
	return x, y, err
}

func encode(obj api.Object) (mergepatch.Document, error) {
	doc, err := mergepatch.Encode(obj)
	if err != nil {
		return nil, api.Unencodable(err)
	}
	return doc, nil
}

func dropManagedFields(object mergepatch.Document) {
	metadata, _ := object["metadata"].(mergepatch.Document)
	delete(metadata, "managedFields")
}

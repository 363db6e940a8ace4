package write

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/flat"
	"github.com/reconq/reconq/internal/mergepatch"
)

// differingParts returns shallow copies of two objects, in which the managedFields and the top-level fields that are
// the same in both are zero. The JSON of the copies has the same differences, and is far quicker to make, since most
// writes change only the metadata, the spec or the status. Objects that are not plain structs are returned as they are.
func differingParts(a, b api.Object) (api.Object, api.Object) {
	t := reflect.TypeOf(a)
	schema := mergepatch.SchemaOf(t)
	if t != reflect.TypeOf(b) || schema == nil || schema.Fields == nil {
		return a, b
	}
	x, y := reflect.New(t.Elem()), reflect.New(t.Elem())
	x.Elem().Set(reflect.ValueOf(a).Elem())
	y.Elem().Set(reflect.ValueOf(b).Elem())
	for _, f := range schema.Fields {
		if len(f.Index) > 1 { // An embedded struct may lie behind a pointer that the copies share with the originals.
			continue
		}
		p, q := x.Elem().Field(f.Index[0]), y.Elem().Field(f.Index[0])
		if !p.CanSet() {
			continue
		}
		if metadata, ok := p.Addr().Interface().(*metav1.ObjectMeta); ok {
			metadata.ManagedFields, q.Addr().Interface().(*metav1.ObjectMeta).ManagedFields = nil, nil
			continue
		}
		flat.With(p.Addr().Interface(), func(packed []byte) {
			if flat.Matches(packed, q.Addr().Interface()) {
				p.SetZero()
				q.SetZero()
			}
		})
	}
	return x.Interface().(api.Object), y.Interface().(api.Object)
}

package mergepatch

import (
	"maps"
	"reflect"
	"slices"
	"testing"
)

// What the tag means depends on the version of Go, so the test asks encoding/json.
func TestASchemaHasTheMembersThatAFieldTaggedEmbedGives(t *testing.T) {
	typ := reflect.StructOf([]reflect.StructField{
		{Name: "Inner", Type: reflect.TypeFor[struct{ A int }](), Tag: `json:",embed"`},
		{Name: "Rest", Type: reflect.TypeFor[map[string]int](), Tag: `json:",embed"`},
	})
	v := reflect.New(typ)
	v.Elem().Field(1).Set(reflect.ValueOf(map[string]int{}))
	doc, err := Encode(v.Interface())
	got, want := slices.Sorted(maps.Keys(SchemaOf(typ).Fields)), slices.Sorted(maps.Keys(doc))
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

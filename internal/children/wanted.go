package children

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/write"
)

// setWanted sets the child's want, body and hash. want may have been copied from a stored object, even from another child.
func (c *child) setWanted(want api.Object) (err error) {
	w := api.Copy(want)
	w.SetNamespace(c.Key.Namespace)
	w.SetUID("")
	w.SetResourceVersion("")
	w.SetOwnerReferences(c.withOwner(w.GetOwnerReferences()))
	w.SetLabels(labels.Merge(w.GetLabels(), labels.Set{ManagerLabel: c.set.Manager}))
	annotations := labels.Merge(w.GetAnnotations(), labels.Set{hashAnnotation: ""})
	delete(annotations, recordAnnotation)
	w.SetAnnotations(annotations)

	c.want = w
	c.body, err = encodeWanted(w, c.Type.Form == api.BuiltIn)
	if err != nil {
		return api.Unencodable(err)
	}
	c.body = write.Authored(c.body)
	delete(c.body, "status")
	metadata := objectAt(c.body, "metadata")
	if metadata == nil {
		return api.Misusef("the JSON of a %v has no metadata", c.Type.Go)
	}
	refs := listAt(metadata, "ownerReferences")
	objectAt(refs[len(refs)-1])["uid"] = string(c.owner.GetUID()) // It is the item's key, so it is set even if it is empty.
	for _, row := range c.irregularities() {
		if row.complete != nil {
			row.complete(c.body)
		}
	}

	// A change to what is hashed costs every user one write for each child. Without its owners' UIDs, a child has the
	// same hash in every cluster and in every test.
	hashed := withValue(c.body, nil, "metadata", "ownerReferences")
	if c.Resource.IsSecrets() { // With a hash of the data, whoever may read the metadata could test guesses.
		delete(hashed, "data")
	}
	sum := sha256.Sum256([]byte(mergepatch.Canonical(hashed)))
	c.hash = hex.EncodeToString(sum[:16])
	annotations[hashAnnotation], objectAt(metadata, "annotations")[hashAnnotation] = c.hash, c.hash
	return nil
}

// encodeWanted returns the fields that the struct v sets, for an apply. A zero field is left out if it is tagged omitempty
// or omitzero, or if the type is built in. Any other field, a pointer that is not nil, a map's entry and a list's item are set
// even to zero. So is a list or a map that is empty and not nil, unless it is in metadata.
//
// Many a spec is tagged omitempty, so a spec that is all zeros still sets those of its fields that have no such tag.
func encodeWanted(v any, isBuiltIn bool) (mergepatch.Document, error) {
	doc, err := mergepatch.Encode(v)
	if err != nil {
		return nil, err
	}
	encoder{root: reflect.TypeOf(v).Elem(), isBuiltIn: isBuiltIn}.value(mergepatch.SchemaOf(reflect.TypeOf(v)), reflect.ValueOf(v), doc)
	return doc, nil
}

type encoder struct {
	root      reflect.Type
	isBuiltIn bool
}

// value returns what v sets, or nil. encoded is v's JSON, and is edited in place.
func (w encoder) value(s *mergepatch.Schema, v reflect.Value, encoded any) any {
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	if s == nil || !v.IsValid() {
		return encoded
	}
	object, _ := encoded.(mergepatch.Document)
	list, _ := encoded.([]any)
	switch {
	case s.Fields != nil:
		if object != nil { // encoding/json leaves out two embedded fields that have one name.
			w.fields(s, v, object)
		}
	case encoded == nil:
		return emptyOf(v.Type())
	case v.Kind() == reflect.Map:
		for key, entry := range v.Seq2() {
			if name := fmt.Sprint(key); hasMember(object, name) {
				object[name] = w.value(s.Element, entry, object[name])
			}
		}
	default:
		for i := range list {
			list[i] = w.value(s.Element, v.Index(i), list[i])
		}
	}
	return encoded
}

func (w encoder) fields(s *mergepatch.Schema, v reflect.Value, object mergepatch.Document) {
	isMetadata := v.Type() == reflect.TypeFor[metav1.ObjectMeta]()
	for name, f := range s.Fields {
		value, err := v.FieldByIndexErr(f.Index)
		if err != nil {
			continue // The field lies in an embedded pointer that is nil.
		}
		optional := w.isBuiltIn || f.Optional
		isSpec := name == "spec" && v.Type() == w.root
		var set any
		if !optional || hasMember(object, name) && (isSpec || !value.IsZero()) || !isMetadata && isEmptyNotNil(f, value) {
			set = w.value(f.Schema, value, object[name])
		}
		if list, ok := set.([]any); ok && f.Merges && (w.isBuiltIn || isMetadata) {
			set = withoutRepeats(taggedKeys(f), list)
		}
		if set == nil || optional && f.IsZeroStruct() && isHollow(set) {
			delete(object, name)
		} else {
			object[name] = set
		}
	}
}

func isEmptyNotNil(f mergepatch.Field, v reflect.Value) bool {
	isList := v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8
	return f.Schema != nil && (isList || v.Kind() == reflect.Map) && !v.IsNil() && v.Len() == 0
}

// withoutRepeats keeps the last of the items that have one key. A create allows two variables of one name, and the
// last wins, but an apply refuses them.
func withoutRepeats(keys listKeys, list []any) []any {
	unique := []any{}
	for n, last := range keys.find(list, list) {
		if n == last {
			unique = append(unique, list[n])
		}
	}
	return unique
}

// emptyOf returns the JSON of an empty map or slice. A nil map or slice is encoded as null, which sets nothing.
func emptyOf(t reflect.Type) any {
	switch {
	case t.Kind() == reflect.Map:
		return mergepatch.Document{}
	case t.Elem().Kind() == reflect.Uint8:
		return ""
	}
	return []any{}
}

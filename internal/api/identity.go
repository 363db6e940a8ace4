package api

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/types"
)

// An Identity names one version of one object.
type Identity struct {
	Key     types.NamespacedName
	UID     types.UID
	Version string
}

// CutIdentity reads the Identity and the labels of a protobuf object, and decodes nothing else. It calls
// label for each label, and appends to dst the object with the Identity's fields emptied. Those fields are
// cut because they differ between objects, and so would not compress.
func CutIdentity(dst, object []byte, label func(key, value []byte)) (Identity, []byte, error) {
	var found [versionField + 1][]byte // by the number of the field
	place, err := findField(object, metadataField)
	metadata, kept := object[place.value:place.end], make([]byte, 0, 2048)
	for offset := 0; offset < len(metadata) && err == nil; {
		var number protowire.Number
		var f span
		number, f, err = nextField(metadata, offset)
		field, value := metadata[f.start:f.end], metadata[f.value:f.end]
		switch number {
		case nameField, namespaceField, uidField, versionField:
			found[number] = value
			// An encoder writes an empty string too, and Inspect relies on the sizes being equal.
			kept, field = protowire.AppendTag(kept, number, protowire.BytesType), []byte{0}
		case labelsField:
			key, _ := fieldAt(value, keyField) // Decoding finds any error.
			text, _ := fieldAt(value, valueField)
			label(key, text)
		}
		kept, offset = append(kept, field...), f.end
	}
	if err != nil {
		return Identity{}, dst, fmt.Errorf("an object's metadata %w", undecodable(err))
	}
	dst = protowire.AppendTag(append(dst, object[:place.start]...), metadataField, protowire.BytesType)
	dst = append(protowire.AppendBytes(dst, kept), object[place.end:]...)

	// The key has an allocation to itself, because queues and maps keep it long after this version has gone.
	namespace, name := twoStrings(found[namespaceField], found[nameField])
	uid, version := twoStrings(found[uidField], found[versionField])
	return Identity{Key: types.NamespacedName{Namespace: namespace, Name: name}, UID: types.UID(uid), Version: version}, dst, nil
}

// twoStrings copies a and b into one allocation.
func twoStrings(a, b []byte) (string, string) {
	both := string(a) + string(b)
	return both[:len(a)], both[len(a):]
}

package api

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// magic starts a protobuf body. The rest is an envelope, a runtime.Unknown.
const magic = "k8s\x00"

// These are the numbers of fields in apimachinery's messages.
const (
	typeField, objectField          = 1, 2   // of an envelope
	kindField                       = 2      // of an envelope's type
	metadataField, itemField        = 1, 2   // of every list; the first also of every object
	eventTypeField, extensionField  = 1, 2   // of a WatchEvent
	rawField                        = 1      // of a RawExtension
	nameField, namespaceField       = 1, 3   // of ObjectMeta
	uidField, versionField          = 5, 6   // of ObjectMeta
	labelsField, managedFieldsField = 11, 17 // of ObjectMeta
	keyField, valueField            = 1, 2   // of a map's entry
	operationField                  = 2      // of a ManagedFieldsEntry
)

var errMalformedProto = errors.New("the server sent malformed protobuf")

// A span is the place of a protobuf field or a JSON member. Its tag or name is at
// start, and its value runs from value to end.
type span struct{ start, value, end int }

// nextField reads the field at an offset of a message.
func nextField(message []byte, offset int) (protowire.Number, span, error) {
	number, typ, size := protowire.ConsumeField(message[offset:])
	if size < 0 {
		return 0, span{}, errMalformedProto
	}
	f := span{start: offset, value: offset + size, end: offset + size}
	if typ == protowire.BytesType {
		_, _, tag := protowire.ConsumeTag(message[offset:])
		value, _ := protowire.ConsumeBytes(message[offset+tag:])
		f.value -= len(value)
	}
	return number, f, nil
}

// findField returns the first field of a number, or an empty span if there is none.
func findField(message []byte, want protowire.Number) (span, error) {
	for offset := 0; offset < len(message); {
		number, f, err := nextField(message, offset)
		if err != nil || number == want {
			return f, err
		}
		offset = f.end
	}
	return span{}, nil
}

// fieldAt returns, without copying, the value at a path of field numbers. It is empty
// if a field is absent.
func fieldAt(message []byte, path ...protowire.Number) ([]byte, error) {
	for _, number := range path {
		f, err := findField(message, number)
		if err != nil {
			return nil, err
		}
		message = message[f.value:f.end]
	}
	return message, nil
}

func openEnvelope(body []byte) (raw Raw, kind string, err error) {
	envelope, ok := bytes.CutPrefix(body, []byte(magic))
	if !ok {
		return Raw{}, "", errMalformedProto
	}
	name, nameErr := fieldAt(envelope, typeField, kindField)
	data, dataErr := fieldAt(envelope, objectField)
	switch {
	case nameErr != nil || dataErr != nil:
		return Raw{}, "", errMalformedProto
	case len(data) == 0:
		return Raw{}, "", errNoObject
	}
	return Raw{Data: data, Proto: true}, string(name), nil
}

// Wrap returns m as a protobuf body.
func Wrap(kind schema.GroupVersionKind, m Message) ([]byte, error) {
	data, err := m.Marshal()
	if err != nil {
		return nil, err
	}
	envelope := runtime.Unknown{Raw: data}
	envelope.APIVersion, envelope.Kind = kind.ToAPIVersionAndKind()
	data, err = envelope.Marshal()
	return append([]byte(magic), data...), err
}

// cutProtoManagedFields returns a malformed object as it is.
func cutProtoManagedFields(object []byte) (stripped []byte, applied bool) {
	place, err := findField(object, metadataField)
	if err != nil {
		return object, false
	}
	metadata := object[place.value:place.end]

	// An encoder writes a repeated field's entries together.
	var from, to int
	for offset := 0; offset < len(metadata); {
		number, f, err := nextField(metadata, offset)
		if err != nil {
			return object, false
		}
		if number == managedFieldsField {
			if to != f.start {
				from = f.start
			}
			to = f.end
			operation, _ := fieldAt(metadata[f.value:f.end], operationField)
			applied = applied || string(operation) == string(metav1.ManagedFieldsOperationApply)
		}
		offset = f.end
	}
	if from == to {
		return object, false
	}

	stripped = make([]byte, 0, len(object)-(to-from))
	stripped = append(stripped, object[:place.start]...)
	stripped = protowire.AppendTag(stripped, metadataField, protowire.BytesType)
	stripped = protowire.AppendVarint(stripped, uint64(len(metadata)-(to-from)))
	stripped = append(stripped, metadata[:from]...)
	return append(stripped, object[place.value+to:]...), applied
}

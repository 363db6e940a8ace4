// Package wire splits the API server's responses into single objects without
// decoding them. client-go's decoders take a list whole, so they hold all of it
// in memory and fail all of it for one bad item.
package wire

import (
	"bytes"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// MaxObjectSize is some forty times what etcd stores by default.
const MaxObjectSize = 64 << 20

var errTooLarge = fmt.Errorf("the server sent an object of over %d MiB", MaxObjectSize>>20)

// magic starts a protobuf body. The rest is a runtime.Unknown, whose first field
// is the type and whose second is the object.
const magic = "k8s\x00"

// An Object is one encoded object: JSON, or protobuf with no envelope.
type Object struct {
	Data  []byte
	Proto bool
}

// A Message is a type with generated protobuf methods.
type Message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Decode fills into, which keeps no reference to o.Data.
func (o Object) Decode(into any) error {
	if !o.Proto {
		return json.Unmarshal(o.Data, into)
	}
	m, ok := into.(Message)
	if !ok {
		return fmt.Errorf("the server sent protobuf, which %T cannot read", into)
	}
	return m.Unmarshal(o.Data)
}

// Metadata decodes only the object's metadata.
func (o Object) Metadata() (*metav1.PartialObjectMetadata, error) {
	var m metav1.PartialObjectMetadata
	return &m, o.Decode(&m)
}

// Unwrap returns the object in a response body.
func Unwrap(body []byte) (Object, error) {
	envelope, proto := bytes.CutPrefix(body, []byte(magic))
	if !proto {
		return Object{Data: body}, nil
	}
	data, err := field(envelope, 2)
	return Object{Data: data, Proto: true}, err
}

// Kind returns the kind that a response body declares, or "".
func Kind(body []byte) string {
	if envelope, proto := bytes.CutPrefix(body, []byte(magic)); proto {
		typeMeta, _ := field(envelope, 1)
		kind, _ := field(typeMeta, 2)
		return string(kind)
	}
	var t metav1.TypeMeta
	_ = json.Unmarshal(body, &t) // whoever decodes the body reports this
	return t.Kind
}

// Wrap returns m as a protobuf request body.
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

var errMalformed = errors.New("the server sent malformed protobuf")

// field returns, without copying, a length-delimited field of a message, or nil
// if the message has none of that number.
func field(message []byte, number protowire.Number) ([]byte, error) {
	for len(message) > 0 {
		num, typ, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, errMalformed
		}
		if num == number && typ == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tag:])
			return value, nil
		}
		message = message[size:]
	}
	return nil, nil
}

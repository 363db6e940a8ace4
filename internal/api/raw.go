package api

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// maxObjectSize is some forty times what etcd stores by default.
const maxObjectSize = 64 << 20

var errTooLarge = fmt.Errorf("the server sent an object of over %d MiB", maxObjectSize>>20)

// A Raw is one encoded object: JSON, or protobuf with no envelope.
type Raw struct {
	Data  []byte
	Proto bool

	outline outline // of JSON, if the reader of a response has made it
}

// A Message is a type with generated protobuf methods.
type Message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// Decode fills into, which keeps no reference to r.Data. An error may quote the
// object.
func (r Raw) Decode(into any) error {
	if !r.Proto {
		return json.Unmarshal(r.Data, into)
	}
	m, ok := into.(Message)
	if !ok {
		return fmt.Errorf("the server sent protobuf, which %T cannot read", into)
	}
	return m.Unmarshal(r.Data)
}

// Metadata decodes the object's metadata, less its managedFields. It works even if
// the rest is too deeply nested to decode.
func (r Raw) Metadata() (*metav1.ObjectMeta, error) {
	var m metav1.PartialObjectMetadata
	var err error
	r, _ = r.CutManagedFields()
	if r = r.OnlyMetadata(); r.Proto {
		err = m.Unmarshal(r.Data)
	} else {
		_, err = unmarshal(r.Data, &m)
	}
	if err != nil {
		return nil, fmt.Errorf("an object's metadata %w", undecodable(err))
	}
	return &m.ObjectMeta, nil
}

// OnlyMetadata returns the object with no field but its metadata. It returns a
// malformed object as it is, for its decoder to refuse.
func (r Raw) OnlyMetadata() Raw {
	if r.Proto {
		if f, err := findField(r.Data, metadataField); err == nil {
			r.Data = r.Data[f.start:f.end]
		}
	} else if o := r.outlined(); o.size > 0 {
		r = Raw{Data: slices.Concat([]byte("{"), r.Data[o.metadata.start:o.metadata.end], []byte("}"))}
	}
	return r
}

// CutManagedFields returns the object less its managedFields, and reports whether any manager has applied the
// object. Cutting them from the bytes saves decoding them, which is about a third of the work for a Pod.
func (r Raw) CutManagedFields() (stripped Raw, applied bool) {
	if !r.Proto {
		return cutJSONManagedFields(r)
	}
	r.Data, applied = cutProtoManagedFields(r.Data)
	return r, applied
}

func isProto(contentType string) bool {
	return strings.HasPrefix(contentType, runtime.ContentTypeProtobuf)
}

var errNoObject = errors.New("the server's answer holds no object")

// unwrap returns the object in a response's body, and the kind that it declares.
func unwrap(body []byte, proto bool) (raw Raw, kind string, err error) {
	if proto {
		return openEnvelope(body)
	}
	raw = Raw{Data: body}
	raw.outline = raw.outlined()
	if place := raw.outline.kind; json.Unmarshal(body[place.value:place.end], &kind) != nil {
		return Raw{}, "", errNoObject
	}
	return raw, kind, nil
}

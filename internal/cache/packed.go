package cache

import (
	"bytes"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/flat"
	"github.com/reconq/reconq/internal/store"
)

// A packedBody holds an object as bytes, and makes a new Go value for each reader. The bytes are the
// server's protobuf if the Go type supports protobuf and there is no Transform. Otherwise package flat makes
// the bytes. In both cases the name, namespace, UID and version are kept in the entry, and not in the bytes.
type packedBody struct {
	entry             store.Entry // Its Body is this packedBody, so the two take one allocation.
	source            *Source
	data              []byte
	labels            labelText // They are kept apart, so that a selector needs no decoding.
	proto, compressed bool
	arrival           api.Decoding // It is unset for protobuf, from which it is worked out on demand.
}

// Above this size the allocator rounds the bytes up by more than Go's structs would take, so
// protobuf that does not compress is smaller decoded.
const maxUncompressed = 8 << 10

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// packProto returns nil and no error if the object is better held decoded.
func (s *Source) packProto(object []byte) (*store.Entry, error) {
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	labels := make([]byte, 0, 512)
	id, data, err := api.CutIdentity((*buffer)[:0], object, func(key, value []byte) { labels = appendLabel(labels, key, value) })
	*buffer = data
	switch {
	case err != nil:
		return nil, err
	case id.Key.Name == "":
		return nil, errNoName
	}
	compressed := s.compress(data)
	if compressed == nil && len(data) > maxUncompressed {
		return nil, nil
	}
	b := s.newPackedBody(&store.Entry{Key: id.Key, UID: id.UID, Version: id.Version}, internLabelText(labels), data, compressed)
	b.proto = true
	return &b.entry, nil
}

// packValue returns an entry like e that holds obj, or nil if obj cannot be packed. The caller
// owns obj.
func (s *Source) packValue(e *store.Entry, obj api.Object, arrival api.Decoding) (packed *store.Entry) {
	setIdentity(obj, e, new(store.Entry))
	ok := flat.With(obj, func(data []byte) {
		b := s.newPackedBody(e, internLabels(obj.GetLabels()), data, s.compress(data))
		b.arrival, packed = arrival, &b.entry
	})
	if !ok {
		setIdentity(obj, e, e)
	}
	return packed
}

// compress returns nil for data that hardly compresses, and for a Secret, whose bytes the
// dictionary would keep after it was deleted.
func (s *Source) compress(data []byte) []byte {
	if s.resource.Load().IsSecrets() {
		return nil
	}
	return s.packer.Pack(data)
}

// newPackedBody keeps compressed, or a copy of data if compressed is nil.
func (s *Source) newPackedBody(e *store.Entry, labels labelText, data, compressed []byte) *packedBody {
	b := &packedBody{entry: *e, source: s, labels: labels, data: compressed, compressed: compressed != nil}
	if !b.compressed {
		b.data = bytes.Clone(data)
	}
	b.entry.Body = b
	return b
}

// setIdentity gives obj the name, namespace, UID and version of values. It skips each field that is empty
// in own, which is obj's own entry, because an Unstructured can tell an empty field from an absent field.
func setIdentity(obj metav1.Object, own, values *store.Entry) {
	obj.SetName(values.Key.Name)
	if own.Key.Namespace != "" {
		obj.SetNamespace(values.Key.Namespace)
	}
	if own.UID != "" {
		obj.SetUID(values.UID)
	}
	if own.Version != "" {
		obj.SetResourceVersion(values.Version)
	}
}

func (b *packedBody) Labels() store.Labels { return b.labels }
func (b *packedBody) Err() error           { return nil }

// open calls use with the uncompressed bytes, which use must neither change nor keep.
func (b *packedBody) open(use func([]byte)) {
	if !b.compressed {
		use(b.data)
	} else if err := b.source.packer.Read(b.data, use); err != nil {
		panic(fmt.Sprintf("informer: a cached object of %s is corrupt: %v", b.source.name(), err))
	}
}

// Read can fail only for protobuf, which was not decoded on arrival.
func (b *packedBody) Read() (obj api.Object, err error) {
	s := b.source
	b.open(func(data []byte) {
		if b.proto {
			obj, _, err = s.spec.Type.Decode(s.resource.Load(), api.Raw{Data: data, Proto: true})
			return
		}
		obj = s.spec.Type.New()
		flat.Unpack(string(data), obj)
	})
	if err != nil {
		s.logUndecodable(err, b.entry.Key)
		return nil, err
	}
	setIdentity(obj, &b.entry, &b.entry)
	return obj, nil
}

func (s *Source) logUndecodable(err error, key types.NamespacedName) {
	s.logObject(err, "Cannot decode an object", key)
}

// Metadata implements event.MetadataSource.
func (b *packedBody) Metadata() (m metav1.Object) {
	b.open(func(data []byte) {
		if b.proto {
			partial := new(metav1.PartialObjectMetadata)
			_ = api.Raw{Data: data, Proto: true}.OnlyMetadata().Decode(partial) // Read reports any error.
			m = partial
			return
		}
		m = b.source.spec.Type.New()
		field := m
		if typed, ok := m.(metav1.ObjectMetaAccessor); ok {
			field = typed.GetObjectMeta()
		}
		flat.UnpackThrough(string(data), m, field)
	})
	return m
}

func (b *packedBody) decoding() (d api.Decoding) {
	if !b.proto {
		return b.arrival
	}
	b.open(func(data []byte) {
		t, raw := b.source.spec.Type, api.Raw{Data: data, Proto: true}
		obj, _, err := t.Decode(b.source.resource.Load(), raw)
		d.HasUnknown = err != nil || t.Inspect(raw, obj, d).HasUnknown
	})
	return d
}

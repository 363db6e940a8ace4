package cache

import (
	"bytes"
	"errors"
	"reflect"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

var errNoName = errors.New("the server sent an object with no name")

// readName turns raw into an entry with no body.
func readName(raw api.Raw) (*store.Entry, spare, error) {
	m, err := raw.Metadata()
	if err != nil {
		return nil, spare{}, err
	}
	return store.NewEntry(m), spare{}, nil
}

// read turns raw into an entry, which has no body if the filter rejects the object and
// is unreadable if the object is bad. It fails only if that has not even a name. The
// resource has been discovered, and no lock is held.
func (s *Source) read(raw api.Raw) (*store.Entry, spare, error) {
	r := s.resource.Load()
	raw = s.trim(raw)
	obj, decoding, problem := s.spec.Type.Decode(r, raw)
	if problem != nil {
		e, err := s.readUndecodable(raw, problem)
		return e, spare{}, err
	}
	e := store.NewEntry(obj)
	if e.Key.Name == "" {
		return nil, spare{}, errNoName
	}
	from := arrival(s.spec.Type.Inspect(raw, obj, decoding))
	if s.transform != nil {
		obj = s.filterAndTransform(e, obj)
		if obj == nil {
			return e, spare{}, nil
		}
	}

	switch s.spec.Holding {
	case namesOnly:
		e.Body = noBody{}
	case Shared:
		s.registry.Group.Probe.Share(obj)
		e.Body = sharedBody{arrival: from, obj: obj}
	case Packed:
		if body := s.pack(r, obj, raw); body != nil {
			body.arrival, e.Body = from, body
			return e, spare{entry: e, obj: obj}, nil
		}
		fallthrough
	case Copied:
		e.Body = copiedBody{arrival: from, obj: obj}
	}
	return e, spare{}, nil
}

// trim cuts from an object's bytes what the cache does not keep. An object that anyone
// has applied keeps its managedFields, or client-go's Extract functions would find nothing
// in it, and applying their result would erase the manager's fields.
func (s *Source) trim(raw api.Raw) api.Raw {
	isMetadata := s.spec.Type.Form == api.Metadata
	if isMetadata {
		raw = raw.OnlyMetadata()
	}
	stripped, applied := raw.CutManagedFields()
	if s.spec.KeepManagedFields || applied && !isMetadata {
		return raw
	}
	return stripped
}

func (s *Source) readUndecodable(raw api.Raw, problem error) (*store.Entry, error) {
	m, err := raw.Metadata()
	if err != nil {
		return nil, err
	}
	e := store.NewEntry(m)
	if e.Key.Name == "" {
		return nil, errNoName
	}
	s.logObject(problem, "Cannot decode an object", e.Key)
	e.Body = unreadableBody{cause: problem, labels: internLabels(m.Labels)}
	return e, nil
}

// filterAndTransform returns the trimmed object. It returns nil if the filter rejects
// obj, or if a function panics, in which case it makes e unreadable.
func (s *Source) filterAndTransform(e *store.Entry, obj api.Object) (trimmed api.Object) {
	labels, deletion := internLabels(obj.GetLabels()), obj.GetDeletionTimestamp().DeepCopy()
	err := s.guard("ObjectFilter or Transform", e.Key, func() {
		if s.filter != nil && !s.filter(api.Copy(obj)) {
			return
		}
		trimmed = s.transform(obj)
		if api.IsNil(trimmed) {
			panic("it returned nil")
		}
		if reflect.TypeOf(trimmed) != s.spec.Type.Go {
			panic("it returned another type")
		}
		var err error
		trimmed, err = s.spec.Type.Copy(trimmed) // The Transform may have kept it, or a part of it.
		if err != nil {
			panic(err)
		}
	})
	if err != nil {
		e.Body = unreadableBody{cause: err, labels: labels}
	}
	if err != nil || trimmed == nil {
		return nil
	}
	trimmed.SetNamespace(e.Key.Namespace)
	trimmed.SetName(e.Key.Name)
	trimmed.SetUID(e.UID)
	trimmed.SetResourceVersion(e.Version)
	trimmed.SetDeletionTimestamp(deletion)
	return trimmed
}

// encode returns bytes that decode to exactly obj, if there are any. obj was decoded from raw,
// and then perhaps transformed.
func (s *Source) encode(r *api.Resource, obj api.Object, raw api.Raw) (encoded api.Raw, ok bool) {
	t := s.spec.Type
	if s.transform == nil && raw.Proto == t.Form.HasProto() {
		return raw, true
	}
	// An encoding may forget whether a list was empty or absent, and a Transform may set
	// fields that no encoding has.
	encoded, err := t.Encode(obj)
	if err != nil {
		return encoded, false
	}
	decoded, _, err := t.Decode(r, encoded)
	return encoded, err == nil && reflect.DeepEqual(decoded, obj)
}

// Above this size the allocator's rounding costs more than Go's structs do, so data
// that does not compress is smaller decoded.
const maxUncompressed = 8 << 10

// pack returns nil if the object is better held decoded. Secrets are never compressed,
// since the dictionary would keep their bytes after they were deleted.
func (s *Source) pack(r *api.Resource, obj api.Object, raw api.Raw) *packedBody {
	encoded, ok := s.encode(r, obj, raw)
	if !ok {
		return nil
	}
	b := &packedBody{source: s, proto: encoded.Proto}
	if !r.IsSecrets() {
		b.data = s.packer.Pack(encoded.Data)
	}
	b.compressed = b.data != nil
	if !b.compressed {
		if len(encoded.Data) > maxUncompressed {
			return nil
		}
		b.data = bytes.Clone(encoded.Data)
	}
	b.labels = internLabels(obj.GetLabels())
	return b
}

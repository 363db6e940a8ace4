package cache

import (
	"errors"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

var errNoName = errors.New("the server sent an object with no name")

// readName turns raw into an entry with no body.
func readName(raw api.Raw) (*store.Entry, error) {
	m, err := raw.Metadata()
	if err != nil {
		return nil, err
	}
	return store.NewEntry(m), nil
}

// entryOf turns raw into an entry, which has no body if the filter rejects the object and
// is unreadable if the object is found to be bad. It fails only if the object has no name.
// The resource has been discovered, and no lock is held.
func (s *Source) entryOf(raw api.Raw) (*store.Entry, error) {
	raw = s.trim(raw)
	if raw.Proto && s.transform == nil && s.spec.Holding == Packed && s.spec.Type.Form.HasProto() {
		if e, err := s.packProto(raw.Data); e != nil || err != nil {
			return e, err
		}
	}
	return s.decode(raw)
}

// decode is entryOf for an object that is not kept as the server's bytes.
func (s *Source) decode(raw api.Raw) (*store.Entry, error) {
	obj, arrival, problem := s.spec.Type.Decode(s.resource.Load(), raw)
	if problem != nil {
		return s.readUndecodable(raw, problem)
	}
	e := store.NewEntry(obj)
	if e.Key.Name == "" {
		return nil, errNoName
	}
	arrival = s.spec.Type.Inspect(raw, obj, arrival)
	if s.transform != nil {
		obj = s.filterAndTransform(e, obj)
		if obj == nil {
			return e, nil
		}
	}

	switch {
	case s.spec.Holding == namesOnly:
		e.Body = noBody{}
		return e, nil
	case s.spec.Holding == Shared:
		s.registry.Group.Probe.Share(obj)
	case s.transform != nil || !raw.Proto: // In the other case, packProto has found that the object is smaller when decoded.
		if packed := s.packValue(e, obj, arrival); packed != nil {
			return packed, nil
		}
	}
	e.Body = decodedBody{obj: obj, shared: s.spec.Holding == Shared, arrival: arrival}
	return e, nil
}

// trim cuts from an object's bytes what the cache does not keep. An object that was written by a server-side
// apply keeps its managedFields. Without them, client-go's Extract functions would return an empty
// configuration, and applying that configuration would erase the manager's fields.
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
	s.logUndecodable(problem, e.Key)
	e.Body = unreadableBody{cause: problem, labels: internLabels(m.Labels), controller: metav1.GetControllerOf(m)}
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

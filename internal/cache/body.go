package cache

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// This file and packed.go have the ways in which an entry holds its object.

// callWith calls a user's function with an entry's object. It returns why the object cannot
// be read, or the function's panic.
func (s *Source) callWith(e *store.Entry, what string, f func(api.Object)) error {
	obj, err := e.Body.Read()
	if err != nil {
		return err
	}
	return s.guard(what, e.Key, func() { f(obj) })
}

// A wholeBody is a store.Body that holds all of an object.
type wholeBody interface{ decoding() api.Decoding }

// decodingOf is for a body that can be read, which is a wholeBody unless it is a noBody.
func decodingOf(b store.Body) (d api.Decoding) {
	if whole, ok := b.(wholeBody); ok {
		d = whole.decoding()
	}
	return d
}

// A decodedBody holds a Go value. It serves a Shared cache, and the rare object that cannot
// be packed or would not be smaller for it.
type decodedBody struct {
	obj     api.Object
	shared  bool // Every reader is given obj itself, and not a copy.
	arrival api.Decoding
}

func (b decodedBody) Labels() store.Labels   { return labelMap{b.obj.GetLabels()} }
func (b decodedBody) Err() error             { return nil }
func (b decodedBody) decoding() api.Decoding { return b.arrival }

func (b decodedBody) Read() (api.Object, error) {
	if b.shared {
		return b.obj, nil
	}
	return api.Copy(b.obj), nil
}

// Metadata implements event.MetadataSource.
func (b decodedBody) Metadata() metav1.Object {
	obj, _ := b.Read()
	return obj
}

// An unreadableBody stands for an object that exists but cannot be shown.
type unreadableBody struct {
	controller *metav1.OwnerReference // nil if there is none, or the metadata was not read
	cause      error
	labels     store.Labels
}

func (b unreadableBody) Read() (api.Object, error) { return nil, b.cause }
func (b unreadableBody) Labels() store.Labels      { return b.labels }
func (b unreadableBody) Err() error                { return b.cause }

// A noBody is the body of an entry that has only a name and a version, because the cache keeps only names,
// or because an on-demand cache has not yet read the object.
type noBody struct{}

func (noBody) Read() (api.Object, error) { return nil, nil }
func (noBody) Labels() store.Labels      { return labelMap{} }
func (noBody) Err() error                { return nil }

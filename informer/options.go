package informer

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
)

// An Option configures an informer.
type Option func(*options)

type options struct {
	optional, shared, keepManagedFields bool

	mapping *meta.RESTMapping
}

// applyOptions panics on a nil option, and names its type.
func applyOptions[S any, O ~func(*S)](settings *S, opts []O, name string) {
	for i, opt := range opts {
		if opt == nil {
			panic(fmt.Sprintf("informer: %s %d is nil", name, i+1))
		}
		opt(settings)
	}
}

// Optional lets the resource be missing or forbidden. Such an informer does not
// hold up Run once it has failed, and its reads are ErrUnavailable meanwhile. It
// follows the resource as it comes and goes, with the same handlers and indexes,
// and logs only other failures at the default verbosity. It asks about every 5
// seconds, together with the others of its API group, and needs no right to read CRDs.
//
// When the resource goes, or has been forbidden for 5 seconds, handlers get a
// delete for each object, with the reason Unavailable.
func Optional() Option {
	return func(o *options) { o.optional = true }
}

// Shared holds objects decoded, and gives the same one to every reader, handler, filter
// and index function. None of them may change it. Reads then cost almost nothing, which
// suits a cache that is listed whole in every run, but it takes ten times the memory
// or more. By default objects are held compressed, and each reader gets its own.
//
// Without Shared, up to 64 KiB of a resource's bytes stay in the compressor's dictionary after their
// objects are deleted. That is why Secrets are never compressed.
func Shared() Option {
	return func(o *options) { o.shared = true }
}

// KeepManagedFields keeps every object's managedFields. By default only an object that
// someone has applied keeps them, and none does in a cache of metadata.
func KeepManagedFields() Option {
	return func(o *options) { o.keepManagedFields = true }
}

// WithMapping names the informer's resource and scope, for a program that has a RESTMapper of its
// own. The informer then needs no discovery. By default, and for nil, discovery finds the resource.
func WithMapping(m *meta.RESTMapping) Option {
	return func(o *options) { o.mapping = m }
}

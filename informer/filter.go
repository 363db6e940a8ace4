package informer

import (
	"strings"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
)

// A Filter chooses and trims what an informer holds. The zero value keeps
// everything.
//
// An object that starts to match is an add. An object that stops matching is a delete, after which the
// controller cannot see the object. So Finalize refuses to put a finalizer on an object that could stop
// matching.
//
// ObjectFilter and Transform must depend on the object alone, be safe for
// concurrent use, and neither block nor write to the cluster. If one panics, that
// object is unavailable until it changes.
type Filter[T Object] struct {
	// These are applied by the server, so what they exclude costs nothing.
	Namespace, LabelSelector, FieldSelector string

	// Namespaces is a set that may change while running. It excludes Namespace.
	Namespaces *Namespaces

	// ObjectFilter is applied in this process, before Transform. It saves memory only if there is also a
	// Transform. Without a Transform, the cache is shared with other informers, and holds what any of them may
	// need.
	ObjectFilter func(T) bool

	// Transform trims an object before it is cached. It may change its argument. The
	// name, namespace, UID, resourceVersion and deletionTimestamp are kept whatever it
	// returns.
	//
	// A trimmed object must never be written back. So once a Client transforms a
	// type, Modify reads the live object first. Update is refused, as is Apply of an object
	// that was read.
	Transform func(T) T
}

// config returns what the filter asks of a cache on c.
func (f Filter[T]) config(c *Client) cache.Config {
	var config cache.Config
	config.Namespace, config.LabelSelector, config.FieldSelector = f.Namespace, f.LabelSelector, f.FieldSelector
	switch {
	case f.Namespace != "" && f.Namespaces != nil:
		config.Err = api.Misusef("a Filter cannot have both Namespace and Namespaces")
	case f.Namespaces != nil:
		config.Namespaces, config.SelectNamespaces = f.Namespaces.named, f.Namespaces.selector
		config.Err = f.Namespaces.validate(c)
	case f.Namespace == "" && c.namespaces != nil:
		config.Namespaces, config.IfNamespaced = c.namespaces, true
	}
	if f.ObjectFilter != nil {
		config.Filter = func(obj api.Object) bool { return f.ObjectFilter(obj.(T)) }
	}
	if f.Transform != nil {
		config.Transform = func(obj api.Object) api.Object { return f.Transform(obj.(T)) }
	}
	config.Description = f.describe()
	return config
}

// leavable names the part of the filter that an object can stop matching, or returns "". v is the
// filter's cache.
func (f Filter[T]) leavable(v *cache.View) string {
	switch {
	case f.ObjectFilter != nil:
		return "ObjectFilter"
	case f.Namespaces != nil && f.Namespaces.named != nil:
		return "NewNamespaces (for a set that never changes, use WithNamespaces)"
	case f.Namespaces != nil && f.Namespaces.selector != nil && !f.Namespaces.selector.Empty():
		return "SelectNamespaces"
	}
	return v.Leavable()
}

// describe words the filter for people.
func (f Filter[T]) describe() string {
	var parts []string
	add := func(set bool, text string) {
		if set {
			parts = append(parts, text)
		}
	}
	add(f.Namespace != "", "namespace "+f.Namespace)
	add(f.Namespaces != nil, "some namespaces")
	add(f.LabelSelector != "", "labels "+f.LabelSelector)
	add(f.FieldSelector != "", "fields "+f.FieldSelector)
	add(f.ObjectFilter != nil, "object filter")
	add(f.Transform != nil, "transform")
	return strings.Join(parts, "; ")
}

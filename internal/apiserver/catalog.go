package apiserver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Resource is one version of a custom resource, or an alpha or beta version of
// a built-in one.
type Resource struct {
	Kind schema.GroupVersionKind
	// Plural is the name in URLs. The default is the kind's usual plural.
	Plural        string
	ClusterScoped bool
	// Status gives the resource a status subresource.
	Status bool
}

// A resource is what the server knows of one version of a resource. It does not
// change once it is in a catalog.
type resource struct {
	schema.GroupVersionResource
	traits
	kind       schema.GroupVersionKind
	listKind   string
	namespaced bool
	status     bool
	scale      *scalePaths       // nil if it has no scale subresource
	typed      bool              // The kind has a Go type in client-go, and so can be sent as protobuf.
	fields     map[string]string // field selector labels, and the paths that they read
	model      func() (*model, error)
	crd        *object // nil unless a CRD defines it
}

// storage names the resource's table. The versions of a custom resource share
// one. Nothing here can convert a built-in type, so its versions do not.
func (r *resource) storage() schema.GroupVersionResource {
	if r.typed {
		return r.GroupVersionResource
	}
	return r.GroupResource().WithVersion("")
}

// view returns a stored object as this version, and its schema, show it.
func (r *resource) view(obj *object) *object {
	obj, _ = r.prune(obj)
	return r.relabel(obj)
}

// relabel returns obj with this version's apiVersion, which is all the conversion there is.
func (r *resource) relabel(obj *object) *object {
	if apiVersion := r.GroupVersion().String(); obj.GetAPIVersion() != apiVersion {
		obj = editable(obj)
		obj.SetAPIVersion(apiVersion)
	}
	return obj
}

func (r *resource) is(other schema.GroupResource) bool { return r.GroupResource() == other }

// newCustom describes a custom resource that has no OpenAPI schema.
func newCustom(r Resource) *resource {
	return &resource{
		GroupVersionResource: r.Kind.GroupVersion().WithResource(cmp.Or(r.Plural, pluralOf(r.Kind.Kind))),
		traits:               hasGeneration | needsVersion,
		kind:                 r.Kind,
		listKind:             r.Kind.Kind + "List",
		namespaced:           !r.ClusterScoped,
		status:               r.Status,
		model:                customModel(r.Kind.GroupKind(), map[string]any{r.Kind.Version: nil}),
	}
}

// pluralOf returns the regular English plural of a kind, in lower case.
func pluralOf(kind string) string {
	name := strings.ToLower(kind)
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(name, s) })
	}
	switch {
	case endsIn("endpoints"):
		return name
	case endsIn("s", "x", "z", "ch", "sh"):
		return name + "es"
	case endsIn("y") && !endsIn("ay", "ey", "oy", "uy"):
		return strings.TrimSuffix(name, "y") + "ies"
	default:
		return name + "s"
	}
}

// A catalog is the set of resources that a server serves.
type catalog struct {
	scheme *runtime.Scheme // the user's types

	mu     sync.RWMutex
	served map[schema.GroupVersionResource]*resource
}

func newCatalog(scheme *runtime.Scheme, extra []Resource) (*catalog, error) {
	c := &catalog{scheme: cmp.Or(scheme, runtime.NewScheme()), served: maps.Clone(builtIns())}
	for _, r := range extra {
		if r.Kind.Group == "" || r.Kind.Version == "" || r.Kind.Kind == "" {
			return nil, fmt.Errorf("resource %q: Kind needs a group, a version and a kind", r.Kind)
		}
		res := newCustom(r)
		if builtInScheme().Recognizes(r.Kind) {
			res = newBuiltIn(r.Kind)
		}
		if c.served[res.GroupVersionResource] != nil {
			return nil, fmt.Errorf("resource %q is already served", r.Kind)
		}
		c.served[res.GroupVersionResource] = res
	}
	return c, nil
}

func (c *catalog) lookup(gvr schema.GroupVersionResource) *resource {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.served[gvr]
}

// all returns the resources that keep accepts, in no order.
func (c *catalog) all(keep func(*resource) bool) []*resource {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(c.served)), func(r *resource) bool { return !keep(r) })
}

// replace serves exactly the given versions of a custom resource.
func (c *catalog) replace(gr schema.GroupResource, versions []*resource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.served, func(_ schema.GroupVersionResource, r *resource) bool { return r.is(gr) && !r.typed })
	for _, r := range versions {
		c.served[r.GroupVersionResource] = r
	}
}

// schemeOf returns the scheme that has a Go type for kind, or nil.
func (c *catalog) schemeOf(kind schema.GroupVersionKind) *runtime.Scheme {
	for _, s := range []*runtime.Scheme{builtInScheme(), c.scheme} {
		if s.Recognizes(kind) {
			return s
		}
	}
	return nil
}

// kindOf returns the kind of a typed or unstructured object.
func (c *catalog) kindOf(obj runtime.Object) (schema.GroupVersionKind, error) {
	for _, s := range []*runtime.Scheme{builtInScheme(), c.scheme} {
		if kinds, _, err := s.ObjectKinds(obj); err == nil {
			return kinds[0], nil
		}
	}
	if kind := obj.GetObjectKind().GroupVersionKind(); !kind.Empty() {
		return kind, nil
	}
	return schema.GroupVersionKind{}, fmt.Errorf("the type %T is in no scheme", obj)
}

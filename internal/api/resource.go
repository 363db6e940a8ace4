package api

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// A Target names a resource as the user did: by its kind or by its plural.
type Target struct {
	schema.GroupVersion
	Kind, Plural string
}

// TargetOfKind returns the Target that has only a kind.
func TargetOfKind(k schema.GroupVersionKind) Target {
	return Target{GroupVersion: k.GroupVersion(), Kind: k.Kind}
}

// Names reports whether t is r in some version. The plural decides if t has one, since two
// resources can share a kind.
func (t Target) Names(r *Resource) bool {
	return t.Group == r.Group && (t.Plural == r.Plural || t.Plural == "" && t.Kind == r.Kind)
}

// String is the plural with its group, as in RBAC. For a kind that has not been
// discovered, the plural is a guess.
func (t Target) String() string {
	if t.Plural == "" {
		guess, _ := meta.UnsafeGuessKindToResource(t.WithKind(t.Kind))
		t.Plural = guess.Resource
	}
	return t.WithResource(t.Plural).GroupResource().String()
}

// Validate returns an error if no server could have the resource.
func (t Target) Validate() error {
	if t.Version == "" || t.Kind+t.Plural == "" {
		return Misusef("a resource needs a version and a name, but has %q and %q", t.Version, t.Kind+t.Plural)
	}
	for _, segment := range []string{t.Group, t.Version} {
		if problems := rest.IsValidPathSegmentName(segment); len(problems) > 0 {
			return Misusef("the API group or version %q %s", segment, problems[0])
		}
	}
	return nil
}

func (t Target) notServed() error {
	return fmt.Errorf("%s in %s is %w", cmp.Or(t.Plural, t.Kind), t.GroupVersion, ErrNotServed)
}

// A Resource is a Target that the server has confirmed, with both its names. It is
// immutable.
type Resource struct {
	Target
	Namespaced   bool
	verbs        []string
	subresources []string
}

// GroupVersionKind returns the kind of the resource's objects.
func (r *Resource) GroupVersionKind() schema.GroupVersionKind { return r.WithKind(r.Kind) }

// GroupResource returns the resource's name in every version.
func (r *Resource) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.Plural}
}

// HasSubresource reports whether discovery lists the subresource.
func (r *Resource) HasSubresource(name string) bool { return slices.Contains(r.subresources, name) }

// Allows reports whether discovery lists the verb, or does not say.
func (r *Resource) Allows(verb string) bool {
	return len(r.verbs) == 0 || slices.Contains(r.verbs, verb)
}

// IsBuiltIn reports whether client-go has a Go type for the resource. If not, it is most likely
// a CRD's.
func (r *Resource) IsBuiltIn() bool {
	goType, ok := scheme.Scheme.AllKnownTypes()[r.GroupVersionKind()]
	return ok && isBuiltIn(goType)
}

// IsSecrets reports whether the resource is that of Secrets.
func (r *Resource) IsSecrets() bool { return r.Group == "" && r.Plural == "secrets" }

// IsNamespaces reports whether the resource is that of Namespaces.
func (r *Resource) IsNamespaces() bool { return r.Group == "" && r.Plural == "namespaces" }

// address points req at the resource, within a namespace if it has them.
func (r *Resource) address(req *rest.Request, namespace string) *rest.Request {
	return req.AbsPath(pathOf(r.GroupVersion)).NamespaceIfScoped(namespace, r.Namespaced).Resource(r.Plural)
}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

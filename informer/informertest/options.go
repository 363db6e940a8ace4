package informertest

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/apiserver"
)

// An Option configures a Cluster. A bad one fails the test, naming the cause.
type Option func(*config)

type config struct {
	apiserver.Options
	schemes        []*runtime.Scheme
	evaluatesRules bool   // One of the validations is package cel's.
	nilOption      string // the name of an option that was given nil
}

// WithObjects starts the cluster with copies of the objects, typed or
// unstructured, in any order. Unlike a create, it keeps their status, UID and
// timestamps. An object that needs a namespace and has none is put in "default". An
// owner reference with no UID gets that of the object that it names.
func WithObjects(objects ...runtime.Object) Option {
	return func(c *config) { c.Objects = append(c.Objects, objects...) }
}

// WithFiles starts the cluster with the objects of YAML or JSON manifests, as
// [WithObjects] does: CRDs, RBAC or any other. A folder stands for the .yaml, .yml
// and .json files directly in it, except kustomization files and hidden ones.
//
// As with kubectl apply, a List stands for its items, the last manifest of an object
// wins, and an unknown field is an error. An error fails the test, naming the file
// and the document's number.
//
// Templates and patches must be rendered first. The objects get the same checks as a create. A process
// parses each file once, so a large CRD slows only the first test that uses it.
func WithFiles(paths ...string) Option {
	return func(c *config) { c.Files = append(c.Files, paths...) }
}

// WithScheme gives the Go types of custom resources to [WithObjects], [FromFake]
// and [Cluster.Client]. It serves none of them: that takes [WithResource] or a
// CRD. It may be given more than once.
func WithScheme(s *runtime.Scheme) Option {
	return func(c *config) {
		c.schemes = append(c.schemes, s)
		if s == nil {
			c.nilOption = "WithScheme"
		}
	}
}

// union returns the types of all the schemes. Where they disagree, the last wins.
func union(schemes []*runtime.Scheme) *runtime.Scheme {
	all := runtime.NewScheme()
	for _, s := range slices.Backward(schemes) {
		for kind, goType := range s.AllKnownTypes() {
			if !all.Recognizes(kind) {
				all.AddKnownTypeWithName(kind, reflect.New(goType).Interface().(runtime.Object))
			}
		}
	}
	return all
}

// A Resource is one version of a custom resource.
type Resource struct {
	Kind schema.GroupVersionKind
	// Plural is the name in URLs. The default is the kind's usual plural, in
	// lower case.
	Plural        string
	ClusterScoped bool
	// Status gives the resource a status subresource.
	Status bool
}

// WithResource serves a custom resource without a CRD, and so with no schema: its
// objects may hold anything. Given only the Kind of an alpha or beta built-in type, it
// serves that.
func WithResource(r Resource) Option {
	return func(c *config) { c.Resources = append(c.Resources, apiserver.Resource(r)) }
}

// WithoutStreamingLists refuses streaming lists, as older servers do, so that
// informers list and then watch. [FromFake] always does.
func WithoutStreamingLists() Option {
	return func(c *config) { c.NoStreamingLists = true }
}

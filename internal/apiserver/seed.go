package apiserver

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A seed is an object that exists from the start.
type seed struct {
	source     string  // where the user gave it, for errors
	obj        *object // editable, and in its stored form
	fromFile   bool
	zeroStatus bool      // The object was given as a Go type, with no status set.
	res        *resource // set by resolve
}

// A seedID is what tells seeds apart.
type seedID struct {
	kind schema.GroupKind
	key  key
}

func (s seed) id() seedID { return seedID{s.obj.GroupVersionKind().GroupKind(), keyOf(s.obj)} }

// populate stores the objects of the files, and then the given ones. CRDs go first,
// wherever they stand, since other objects may need them.
func (s *Server) populate(files []string, objects []runtime.Object) error {
	seeds, err := readManifests(files)
	if err != nil {
		return err
	}
	for i, given := range objects {
		source := fmt.Sprintf("initial object %d (%T)", i, given)
		obj, err := s.catalog.adopt(given)
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		seeds = append(seeds, seed{source: source, obj: obj, zeroStatus: hasZeroStatus(given)})
	}
	var definitions, others []seed
	for _, seed := range seeds {
		if seed.obj.GroupVersionKind() == crdKind {
			definitions = append(definitions, seed)
		} else {
			others = append(others, seed)
		}
	}
	if err := s.storeSeeds(definitions); err != nil {
		return err
	}
	return s.storeSeeds(others)
}

func (s *Server) storeSeeds(seeds []seed) error {
	last := map[seedID]*object{}
	for i := range seeds {
		seed := &seeds[i]
		if err := seed.resolve(s.catalog); err != nil {
			return fmt.Errorf("%s: %w", seed.source, err)
		}
		last[seed.id()] = seed.obj
	}
	// As with kubectl apply, a manifest gives way to a later one for the same object.
	seeds = slices.DeleteFunc(seeds, func(s seed) bool { return s.fromFile && s.obj.GetName() != "" && last[s.id()] != s.obj })
	for _, seed := range seeds {
		s.linkOwners(seed.obj, last)
	}
	for _, seed := range seeds {
		if err := s.backend.seed(seed); err != nil {
			return fmt.Errorf("%s: %w", seed.source, err)
		}
	}
	return nil
}

// resolve finds the seed's resource, and fits the object to its scope and schema.
func (s *seed) resolve(c *catalog) error {
	kind := s.obj.GroupVersionKind()
	found := c.all(func(r *resource) bool { return r.kind == kind })
	if len(found) == 0 {
		return fmt.Errorf("%q is not served: declare the resource, or give its CRD", kind)
	}
	s.res = found[0]
	if s.res.namespaced {
		s.obj.SetNamespace(cmp.Or(s.obj.GetNamespace(), metav1.NamespaceDefault))
	} else {
		s.obj.SetNamespace("")
	}
	if s.zeroStatus && s.res.status && s.res.schema() != nil {
		delete(s.obj.Object, "status") // A create would drop the status too, and its zeros may be invalid.
	}
	var dropped []error
	if s.obj, dropped = s.res.prune(s.obj); s.fromFile && len(dropped) > 0 {
		return runtime.NewStrictDecodingError(dropped)
	}
	return nil
}

func hasZeroStatus(obj runtime.Object) bool {
	v := reflect.ValueOf(obj).Elem()
	return v.Kind() == reflect.Struct && v.FieldByName("Status").IsValid() && v.FieldByName("Status").IsZero()
}

// linkOwners completes each owner reference that names a seed but has no UID.
func (s *Server) linkOwners(obj *object, seeds map[seedID]*object) {
	refs := obj.GetOwnerReferences()
	for i, ref := range refs {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
		owner := cmp.Or(seeds[seedID{kind, key{Namespace: obj.GetNamespace(), Name: ref.Name}}], seeds[seedID{kind, key{Name: ref.Name}}])
		if ref.UID != "" || owner == nil {
			continue
		}
		if owner.GetUID() == "" {
			owner.SetUID(s.journal.ids.uid(owner))
		}
		refs[i].UID = owner.GetUID()
		obj.SetOwnerReferences(refs)
	}
}

// adopt returns a copy of a user's object, in its stored form.
func (c *catalog) adopt(given runtime.Object) (*object, error) {
	if v := reflect.ValueOf(given); v.Kind() != reflect.Pointer || v.IsNil() {
		return nil, errors.New("not a pointer to an object")
	}
	kind, err := c.kindOf(given)
	if err != nil {
		return nil, err
	}
	obj, err := toObject(given, kind)
	if err != nil {
		return nil, err
	}
	return normalize(obj)
}

package apiserver

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Admission is a create or an update that is about to be stored. Package informertest
// documents the fields.
type Admission struct {
	Resource         schema.GroupVersionResource
	Subresource      string
	DryRun           bool
	Object, Old, CRD *unstructured.Unstructured
}

// Hooks stand in for a cluster's admission webhooks. Each list is called in order.
type Hooks struct {
	Mutations, Validations []func(Admission) error
	// OnRules, if set, is given the name of a CRD that has CEL rules, before each of its objects is stored.
	OnRules func(crd string)
}

// errOvertaken means that another request changed the object while a hook ran. The request is
// then carried out again from its start, as on a real server.
var errOvertaken = errors.New("the object changed during its admission")

// mutate returns what the mutations make of obj. old is nil for a create.
func (s *store) mutate(req *request, old, obj *object) (*object, error) {
	if len(s.hooks.Mutations) == 0 {
		return obj, nil
	}
	res := req.res
	if err := prepareKind(res, obj); err != nil {
		return nil, err
	}
	if req.verb != "" { // A seed has no writer.
		// The writer comes to manage the fields that it sent, and none that a mutation adds.
		before := old
		if old == nil {
			before = res.blank()
		}
		obj.SetManagedFields(recordUpdate(req, before, restrict(req, before, editable(obj))).GetManagedFields())
		req.recorded = true
	}
	sent := keyOf(obj)
	for _, mutation := range s.hooks.Mutations {
		changed, err := s.callHook(mutation, req, old, obj)
		if err != nil {
			return nil, err
		}
		if err := res.checkKind(changed); err != nil {
			return nil, apierrors.NewInternalError(err)
		}
		if changed, err = normalize(changed); err != nil {
			return nil, apierrors.NewInternalError(err)
		}
		obj, _ = res.prune(changed)
	}
	if obj.GetNamespace() != sent.Namespace || old != nil && obj.GetName() != sent.Name {
		return nil, badRequest("a mutation changed the object's namespace or name from %s to %s", sent, keyOf(obj))
	}
	return obj, nil
}

// validate asks the validations about an object that has passed the server's own checks.
func (s *store) validate(req *request, old, obj *object) error {
	if res := req.res; res.crd != nil && s.hooks.OnRules != nil {
		if m, err := res.model(); err == nil && m.hasRules {
			s.hooks.OnRules(res.crd.GetName())
		}
	}
	for _, validation := range s.hooks.Validations {
		if _, err := s.callHook(validation, req, old, obj); err != nil {
			return err
		}
	}
	return nil
}

// callHook gives a hook a copy of obj, and returns that copy. The store's lock is released during
// the call, because a webhook may read from the cluster.
func (s *store) callHook(hook func(Admission) error, req *request, old, obj *object) (*object, error) {
	res := req.res
	a := Admission{
		Resource: res.GroupVersionResource, Subresource: req.subresource, DryRun: req.dryRun(),
		Object: obj.DeepCopy(), Old: old.DeepCopy(), CRD: res.crd,
	}
	at := ref{table: s.table(res), key: req.key()}
	before := at.get()
	err := func() error {
		s.mu.Unlock()
		defer s.mu.Lock()
		return hook(a)
	}()
	switch {
	case at.get() != before:
		return nil, errOvertaken
	case err != nil && !isStatus(err):
		return nil, apierrors.NewForbidden(res.GroupResource(), obj.GetName(), err)
	}
	return a.Object, err
}

// keepManagerTimes gives obj the managedFields of old if the two objects differ only in the times in their
// managedFields. That happens when a mutation undoes all that a write would change. The write must then
// change nothing.
func keepManagerTimes(old, obj *object) {
	withoutTimes := func(obj *object) map[string]any {
		obj, entries := editable(obj), slices.Clone(obj.GetManagedFields())
		for i := range entries {
			entries[i].Time = nil
		}
		slices.SortFunc(entries, compareManagers)
		obj.SetManagedFields(entries)
		return obj.Object
	}
	if reflect.DeepEqual(withoutTimes(old), withoutTimes(obj)) {
		obj.SetManagedFields(old.GetManagedFields())
	}
}

func compareManagers(a, b metav1.ManagedFieldsEntry) int {
	return cmp.Or(cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Operation, b.Operation),
		cmp.Compare(a.Subresource, b.Subresource), cmp.Compare(a.APIVersion, b.APIVersion))
}

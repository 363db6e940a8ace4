package apiserver

import (
	"maps"
	"reflect"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// update replaces old with the editable obj, as far as the request may.
func (s *store) update(req *request, old, obj *object) (*object, error) {
	res := req.res
	obj, err := s.mutate(req, old, obj)
	if err != nil {
		return nil, err
	}
	if err := checkIdentity(req, old, obj); err != nil {
		return nil, err
	}
	obj = restrict(req, old, obj)
	if res.is(csrs) {
		if err := restrictCSR(req, old, obj); err != nil {
			return nil, err
		}
	}
	if err := prepareKind(res, obj); err != nil {
		return nil, err
	}
	if err := keepSystemFields(res, old, obj); err != nil {
		return nil, err
	}
	if err := req.checkRights(old, obj); err != nil {
		return nil, err
	}
	if err := res.check(old, obj); err != nil {
		return nil, err
	}
	obj = recordUpdate(req, old, obj)
	if len(s.hooks.Mutations) > 0 {
		keepManagerTimes(old, obj)
	}
	if err := s.validate(req, old, obj); err != nil {
		return nil, err
	}
	// What is stored may lack defaults that old shows, and then any update writes them.
	at := ref{table: s.table(res), key: req.key()}
	if !req.dryRun() && !reflect.DeepEqual(res.relabel(at.get()).Object, obj.Object) {
		s.replace(at, obj)
	}
	return obj, nil
}

// replace stores obj. If obj is being deleted and nothing holds it any longer, replace deletes the object
// instead. The object then keeps its old version, and watchers see it as it was before the write.
func (s *store) replace(at ref, obj *object) {
	if deleting(obj) && !lingers(at.table.res, obj) {
		obj = nil
	}
	s.commit(at, obj)
}

// checkIdentity refuses a write that was meant for another object or version.
func checkIdentity(req *request, old, obj *object) error {
	res, uid, version := req.res, obj.GetUID(), obj.GetResourceVersion()
	switch {
	case uid != "" && uid != old.GetUID() && (req.verb == verbUpdate || req.subresource == subScale):
		return conflict(res, req.name, "Precondition failed: UID in precondition: %s, UID in object meta: %s", uid, old.GetUID())
	case version == "" && res.has(needsVersion):
		return invalid(res, req.name, field.Invalid(metadataPath.Child("resourceVersion"), 0, "must be specified for an update"))
	case version != "" && version != old.GetResourceVersion():
		return conflict(res, req.name, "the object has been modified; please apply your changes to the latest version and try again")
	default:
		return nil
	}
}

// restrict makes a write to the object leave the status unchanged, and a write to the status leave the rest
// unchanged. For a built-in type, a write to the status may change metadata too.
func restrict(req *request, old, obj *object) *object {
	if req.writesStatus() {
		given := obj
		obj = editable(old)
		copyField(obj, given, "status")
		obj.SetManagedFields(given.GetManagedFields())
		if req.res.typed {
			copyField(obj, given, "metadata")
		}
		if req.res.is(deployments) {
			obj.SetLabels(old.GetLabels())
		}
	} else if req.res.status {
		copyField(obj, old, "status")
	}
	return obj
}

// keepSystemFields sets the metadata that belongs to the server.
func keepSystemFields(res *resource, old, obj *object) error {
	if obj.GetUID() == "" {
		obj.SetUID(old.GetUID())
	}
	obj.SetResourceVersion(old.GetResourceVersion())
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	obj.SetGeneration(old.GetGeneration())
	if res.has(hasGeneration) && specChanged(res, old, obj) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}

	errs := apivalidation.ValidateImmutableField(obj.GetUID(), old.GetUID(), metadataPath.Child("uid"))
	if deleting(old) {
		obj.SetDeletionTimestamp(old.GetDeletionTimestamp())
		obj.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
		errs = append(errs, apivalidation.ValidateNoNewFinalizers(obj.GetFinalizers(), old.GetFinalizers(), metadataPath.Child("finalizers"))...)
	} else {
		errs = append(errs, apivalidation.ValidateImmutableField(obj.GetDeletionTimestamp(), (*metav1.Time)(nil), metadataPath.Child("deletionTimestamp"))...)
	}
	if len(errs) > 0 {
		return invalid(res, obj.GetName(), errs...)
	}
	return nil
}

func specChanged(res *resource, old, obj *object) bool {
	spec := func(obj *object) map[string]any {
		fields := maps.Clone(obj.Object)
		delete(fields, "metadata")
		if res.status {
			delete(fields, "status")
		}
		return fields
	}
	// A Deployment's annotations are copied to its ReplicaSets, so they count.
	return !reflect.DeepEqual(spec(old), spec(obj)) ||
		res.is(deployments) && !maps.Equal(old.GetAnnotations(), obj.GetAnnotations())
}

package apiserver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/applyconfigurations"
)

// apply is server-side apply. It creates the object if old is nil.
func (s *store) apply(req *request, old *object) (*object, error) {
	config, err := parseConfiguration(req)
	if err != nil {
		return nil, err
	}
	return s.merge(req, old, config)
}

// merge applies config to old, and stores the result.
func (s *store) merge(req *request, old, config *object) (*object, error) {
	manager, err := fieldManager(req)
	if err != nil {
		return nil, err
	}
	force := req.writeOptions.Force != nil && *req.writeOptions.Force
	merged, err := manager.Apply(cmp.Or(old, req.res.blank()).DeepCopy(), config, req.writeOptions.FieldManager, force)
	if err != nil {
		return nil, err
	}
	req.recorded = true
	obj, err := toObject(merged, req.res.kind)
	if err == nil {
		obj, err = normalize(obj)
	}
	if err != nil {
		return nil, badRequest("the applied object is not a %s: %v", req.res.kind.Kind, err)
	}
	obj, _ = req.res.prune(obj) // The field manager has refused unknown fields already.
	if err := req.claim(obj); err != nil {
		return nil, err
	}
	switch {
	case old != nil:
		return s.update(req, old, obj)
	case obj.GetUID() != "":
		return nil, conflict(req.res, req.name, "uid mismatch: the provided object specified UID %s, and no existing object was found", obj.GetUID())
	default:
		return s.create(req, obj)
	}
}

// parseConfiguration returns the part of an apply's body that the request may
// write, so that its manager comes to own no more than that.
func parseConfiguration(req *request) (*object, error) {
	config := &object{}
	if err := yaml.Unmarshal(req.patch, &config.Object); err != nil {
		return nil, badRequest("invalid apply configuration: %v", err)
	}
	if err := req.content().checkKind(config); err != nil {
		return nil, err
	}
	if req.writesStatus() {
		maps.DeleteFunc(config.Object, func(name string, _ any) bool {
			return name != "apiVersion" && name != "kind" && name != "metadata" && name != "status"
		})
	} else if req.res.status {
		delete(config.Object, "status")
	}
	return config, nil
}

// recordUpdate makes the request's manager the owner of the fields that differ between old and obj, unless
// the request has recorded its fields already. As on a real server, the object loses its managedFields if
// the owners cannot be worked out.
func recordUpdate(req *request, old, obj *object) *object {
	if req.recorded {
		return obj
	}
	if manager, err := fieldManager(req); err == nil {
		recorded, _ := manager.Update(old, obj, cmp.Or(req.writeOptions.FieldManager, req.agent, "unknown"))
		if recorded, ok := recorded.(*object); ok {
			return recorded
		}
	}
	obj.SetManagedFields(nil)
	return obj
}

func fieldManager(req *request) (*managedfields.FieldManager, error) {
	res := req.res
	m, err := res.model()
	if err != nil {
		return nil, err
	}
	scheme := unstructuredScheme{res}
	return managedfields.NewDefaultCRDFieldManager(m.converter, scheme, scheme, scheme, res.kind, res.GroupVersion(), req.subresource, nil)
}

var builtInModel = sync.OnceValues(func() (*model, error) {
	return &model{converter: applyconfigurations.NewTypeConverter(builtInScheme())}, nil
})

// unstructuredScheme is what a field manager needs of a scheme, for objects whose
// versions differ in name alone.
type unstructuredScheme struct{ res *resource }

func (unstructuredScheme) Default(runtime.Object) {}

func (u unstructuredScheme) New(schema.GroupVersionKind) (runtime.Object, error) {
	return u.res.blank(), nil
}

func (u unstructuredScheme) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	kind, ok := target.KindForGroupVersionKinds([]schema.GroupVersionKind{u.res.kind})
	if !ok {
		return nil, runtime.NewNotRegisteredGVKErrForTarget("apiserver", u.res.kind, target)
	}
	// A manager's entry can name a version that the CRD has since dropped. A real server then fails every apply.
	if m, err := u.res.model(); err == nil && u.res.crd != nil {
		if _, defined := m.schemas[kind.Version]; !defined {
			return nil, fmt.Errorf("request to convert CR to an invalid group/version: %s", kind.GroupVersion())
		}
	}
	return toObject(in, kind)
}

func (unstructuredScheme) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (unstructuredScheme) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}

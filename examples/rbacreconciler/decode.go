package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/reconq/reconq/informer"
)

// resources maps the kinds that are reconciled to their resources.
var resources = map[string]string{
	"Role":               "roles",
	"ClusterRole":        "clusterroles",
	"RoleBinding":        "rolebindings",
	"ClusterRoleBinding": "clusterrolebindings",
}

var errNoKind = errors.New("it is not an object with an apiVersion and a kind")

// strict refuses unknown fields: a rule with a mistyped resourceNames would grant every name.
var strict = serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()

// decode returns a role or binding with the server's defaults, or nil for an object of another sort.
func decode(u runtime.Unstructured, namespace string) (informer.Object, error) {
	kind := u.GetObjectKind().GroupVersionKind()
	switch isKnown := resources[kind.Kind] != ""; {
	case kind.Kind == "":
		return nil, errNoKind
	case !isKnown && kind.Group != rbacv1.GroupName:
		return nil, nil
	case !isKnown:
		return nil, errors.New("its kind is not Role, ClusterRole, RoleBinding or ClusterRoleBinding")
	case kind.GroupVersion() != rbacv1.SchemeGroupVersion:
		return nil, fmt.Errorf("its apiVersion is not %s", rbacv1.SchemeGroupVersion)
	}
	data, err := json.Marshal(u)
	if err != nil {
		return nil, withoutValues(err)
	}
	decoded, err := runtime.Decode(strict, data)
	if err != nil {
		return nil, withoutValues(err)
	}
	obj := decoded.(informer.Object)
	if obj.GetName() == "" {
		return nil, errors.New("it has no metadata.name")
	}
	setDefaults(obj, namespace)
	return obj, nil
}

func withoutValues(err error) error {
	if runtime.IsStrictDecodingError(err) {
		return err // It holds only the paths of fields.
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s must be of type %s", mismatch.Field, mismatch.Type)
	}
	return errors.New("a field of its metadata is malformed")
}

// setDefaults makes obj comparable with what the server stores, and fit to be
// created even if it was saved by kubectl get.
func setDefaults(obj informer.Object, namespace string) {
	obj.SetResourceVersion("")
	obj.SetUID("")
	obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace))
	switch obj := obj.(type) {
	case *rbacv1.ClusterRole:
		obj.Namespace = ""
	case *rbacv1.ClusterRoleBinding:
		obj.Namespace = ""
		setGroups(&obj.RoleRef, obj.Subjects)
	case *rbacv1.RoleBinding:
		setGroups(&obj.RoleRef, obj.Subjects)
	}
}

func setGroups(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	role.APIGroup = cmp.Or(role.APIGroup, rbacv1.GroupName)
	for i, s := range subjects {
		if s.Kind == rbacv1.UserKind || s.Kind == rbacv1.GroupKind {
			subjects[i].APIGroup = cmp.Or(s.APIGroup, rbacv1.GroupName)
		}
	}
}

package apiserver

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// scalePaths say where an object keeps what its scale subresource shows.
type scalePaths struct{ spec, status, selector []string }

// newScalePaths takes paths such as ".spec.replicas".
func newScalePaths(spec, status, selector string) *scalePaths {
	split := func(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }
	return &scalePaths{split(spec), split(status), split(selector)}
}

// scale answers a request to the scale subresource, by reading or changing the object.
func (s *store) scale(req *request, obj *object) (_ *object, err error) {
	switch {
	case req.patchType == types.ApplyYAMLPatchType:
		obj, err = s.applyScale(req, obj)
	case req.verb != verbGet:
		obj, err = s.updateScale(req, obj)
	}
	if err != nil {
		return nil, err
	}
	if !req.res.typed && get[any](obj.Object, req.res.scale.spec...) == nil {
		return nil, apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist", "."+strings.Join(req.res.scale.spec, ".")))
	}
	return req.res.scaleOf(obj)
}

func (s *store) updateScale(req *request, old *object) (*object, error) {
	scale := req.body
	if req.verb == verbPatch {
		current, err := req.res.scaleOf(old)
		if err != nil {
			return nil, err
		}
		if scale, err = patchObject(req, current); err != nil {
			return nil, err
		}
	}
	obj := old.DeepCopy()
	if err := setScale(req, obj, scale); err != nil {
		return nil, err
	}
	obj.SetResourceVersion(cmp.Or(scale.GetResourceVersion(), old.GetResourceVersion()))
	return s.update(req, old, obj)
}

// applyScale applies the replicas alone to the object.
func (s *store) applyScale(req *request, old *object) (*object, error) {
	scale, err := parseConfiguration(req)
	if err != nil {
		return nil, err
	}
	config := &object{}
	config.SetGroupVersionKind(req.res.kind)
	config.SetResourceVersion(scale.GetResourceVersion())
	if get[any](scale.Object, "spec", "replicas") != nil {
		if err := setScale(req, config, scale); err != nil {
			return nil, err
		}
	}
	return s.merge(req, old, config)
}

// setScale gives obj the replicas of scale, and its UID as a precondition.
func setScale(req *request, obj, scale *object) error {
	replicas := get[int64](scale.Object, "spec", "replicas")
	if errs := apivalidation.ValidateNonnegativeField(replicas, field.NewPath("spec", "replicas")); len(errs) > 0 {
		return invalid(req.content(), req.name, errs...)
	}
	obj.SetUID(scale.GetUID())
	return unstructured.SetNestedField(obj.Object, replicas, req.res.scale.spec...)
}

// validateReplicas checks the counts that a scale subresource shows, whichever request sets them.
func validateReplicas(res *resource, obj *object) (errs field.ErrorList) {
	if res.scale == nil {
		return nil
	}
	for _, path := range [][]string{res.scale.spec, res.scale.status} {
		if n := get[int64](obj.Object, path...); n < 0 || n > math.MaxInt32 {
			errs = append(errs, field.Invalid(field.NewPath(path[0], path[1:]...), n, "should be a non-negative integer of 32 bits"))
		}
	}
	return errs
}

func (r *resource) scaleOf(obj *object) (*object, error) {
	replicas, set := get[any](obj.Object, r.scale.spec...).(int64)
	if !set && r.typed {
		replicas = 1 // a real server's default
	}
	return toObject(&autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
			ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: int32(replicas)},
		Status: autoscalingv1.ScaleStatus{Replicas: int32(get[int64](obj.Object, r.scale.status...)), Selector: r.selectorOf(obj)},
	}, subresourceKinds[subScale])
}

// selectorOf returns, as text, the selector of the Pods that a scalable object counts.
func (r *resource) selectorOf(obj *object) string {
	switch {
	case !r.typed:
		return get[string](obj.Object, r.scale.selector...)
	case r.Group == "": // A ReplicationController's selector is a plain map.
		set, _, _ := unstructured.NestedStringMap(obj.Object, r.scale.selector...)
		return labels.Set(set).String()
	default:
		return metav1.FormatLabelSelector(as[metav1.LabelSelector](&object{Object: get[map[string]any](obj.Object, r.scale.selector...)}))
	}
}

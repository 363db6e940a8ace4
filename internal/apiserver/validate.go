package apiserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
)

var metadataPath = field.NewPath("metadata")

// check returns a 422 if obj may not be stored. old is nil for a new object.
func (r *resource) check(old, obj *object) error {
	var errs field.ErrorList
	if r.typed {
		errs = slices.Concat(validateData(r, obj), validateTemplate(r, obj), validatePorts(r, obj), validateEvent(r, old, obj))
	} else if _, err := r.model(); err != nil {
		return err
	}
	errs = slices.Concat(validateMetadata(r, obj), errs, validateCustom(r, old, obj), validateReplicas(r, obj))
	if old != nil {
		errs = append(errs, validateChange(r, old, obj)...)
	}
	if len(errs) > 0 {
		return invalid(r, obj.GetName(), errs...)
	}
	return nil
}

func validateMetadata(res *resource, obj *object) field.ErrorList {
	obj = editable(obj)
	obj.SetManagedFields(nil) // The field manager has made these, so they need no check.
	errs := apivalidation.ValidateObjectMetaAccessor(obj, res.namespaced, nameRule(res, obj), metadataPath)
	if !res.typed || res.has(anyFinalizer) {
		return errs
	}
	for i, name := range obj.GetFinalizers() {
		if !strings.Contains(name, "/") && !isCollectorFinalizer(name) && name != string(corev1.FinalizerKubernetes) {
			errs = append(errs, field.Invalid(metadataPath.Child("finalizers").Index(i), name, "name is neither a standard finalizer name nor is it fully qualified"))
		}
	}
	return errs
}

// nameRule returns the check of an object's name, and of its generateName.
func nameRule(res *resource, obj *object) apivalidation.ValidateNameFunc {
	upTo := func(longest int) apivalidation.ValidateNameFunc {
		return func(name string, prefix bool) []string {
			if !prefix && len(name) > longest {
				return []string{validation.MaxLenError(longest)}
			}
			return apivalidation.NameIsDNSSubdomain(name, prefix)
		}
	}
	switch kind := res.kind.GroupKind().String(); {
	case res.has(anyName), kind == "Event":
		return func(name string, _ bool) []string { return rest.IsValidPathSegmentName(name) }
	case kind == "Namespace", kind == "StatefulSet.apps":
		return apivalidation.NameIsDNSLabel
	case kind == "Service":
		return apivalidation.NameIsDNS1035Label
	case kind == "Job.batch" && !get[bool](obj.Object, "spec", "manualSelector"): // The name becomes a label's value.
		return upTo(validation.LabelValueMaxLength)
	case kind == "CronJob.batch": // The names of a CronJob's Jobs are 11 characters longer.
		return upTo(validation.LabelValueMaxLength - 11)
	default:
		return apivalidation.NameIsDNSSubdomain
	}
}

// validateData checks the keys and the size of a ConfigMap or a Secret.
func validateData(res *resource, obj *object) (errs field.ErrorList) {
	size := 0
	note := func(section, name string, length int) {
		size += length
		for _, problem := range validation.IsConfigMapKey(name) {
			errs = append(errs, field.Invalid(field.NewPath(section).Key(name), name, problem))
		}
	}
	switch res.GroupResource() {
	case configMaps:
		cm := as[corev1.ConfigMap](obj)
		for name, value := range cm.Data {
			note("data", name, len(value))
			if _, repeated := cm.BinaryData[name]; repeated {
				errs = append(errs, field.Invalid(field.NewPath("data").Key(name), name, "duplicate of key present in binaryData"))
			}
		}
		for name, value := range cm.BinaryData {
			note("binaryData", name, len(value))
		}
	case secrets:
		for name, value := range as[corev1.Secret](obj).Data {
			note("data", name, len(value))
		}
	}
	if size > corev1.MaxSecretSize {
		errs = append(errs, field.TooLong(field.NewPath("data"), "", corev1.MaxSecretSize))
	}
	return errs
}

// validateTemplate checks the labels of a workload's Pods, and that its selector, if it has one, selects them.
func validateTemplate(res *resource, obj *object) field.ErrorList {
	spec, path := obj.Object["spec"], field.NewPath("spec")
	selector := get[map[string]any](spec, "selector")
	switch {
	case res.kind.Kind == "CronJob":
		spec, path = get[any](spec, "jobTemplate", "spec"), path.Child("jobTemplate", "spec")
	case res.kind.Kind == "ReplicationController":
		selector = map[string]any{"matchLabels": selector}
	case res.Group != "apps" && res.Group != "batch":
		return nil
	}
	path = path.Child("template", "metadata", "labels")
	podLabels := (&object{Object: get[map[string]any](spec, "template")}).GetLabels()
	errs := metavalidation.ValidateLabels(podLabels, path)
	if selector != nil && !selects(as[metav1.LabelSelector](&object{Object: selector}), podLabels) {
		errs = append(errs, field.Invalid(path, podLabels, "`selector` does not match template `labels`"))
	}
	return errs
}

// validatePorts checks that a Service's ports can be told apart, by name and by number.
func validatePorts(res *resource, obj *object) (errs field.ErrorList) {
	if !res.is(services) {
		return nil
	}
	ports := as[corev1.Service](obj).Spec.Ports
	names, numbers := map[string]bool{}, map[string]bool{}
	for i, port := range ports {
		path, number := field.NewPath("spec", "ports").Index(i), fmt.Sprint(port.Port, "/", cmp.Or(port.Protocol, corev1.ProtocolTCP))
		switch problems := validation.IsDNS1123Label(port.Name); {
		case port.Name == "" && len(ports) > 1:
			errs = append(errs, field.Required(path.Child("name"), ""))
		case port.Name != "" && len(problems) > 0:
			errs = append(errs, field.Invalid(path.Child("name"), port.Name, problems[0]))
		case names[port.Name]:
			errs = append(errs, field.Duplicate(path.Child("name"), port.Name))
		}
		if numbers[number] {
			errs = append(errs, field.Duplicate(path, number))
		}
		names[port.Name], numbers[number] = true, true
	}
	return errs
}

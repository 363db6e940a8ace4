package apiserver

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func podSpecAt(obj *object, path ...string) *corev1.PodSpec {
	return as[corev1.PodSpec](&object{Object: get[map[string]any](obj.Object, path...)})
}

// validatePodChange allows the few changes to a Pod's spec that a real server does. It alters both specs.
func validatePodChange(old, spec *corev1.PodSpec) (errs field.ErrorList) {
	path := field.NewPath("spec")
	if was, is := old.ActiveDeadlineSeconds, spec.ActiveDeadlineSeconds; was != nil && (is == nil || *is > *was) {
		errs = append(errs, field.Invalid(path.Child("activeDeadlineSeconds"), is, "it may only be lowered"))
	}
	for _, was := range old.Tolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(is corev1.Toleration) bool { return is.MatchToleration(&was) }) {
			errs = append(errs, field.Forbidden(path.Child("tolerations"), "a toleration may be added, but not changed or removed"))
		}
	}
	for i, gate := range spec.SchedulingGates {
		if !slices.Contains(old.SchedulingGates, gate) {
			errs = append(errs, field.Forbidden(path.Child("schedulingGates").Index(i).Child("name"), "a gate may be removed, but not added"))
		}
	}

	isGated := len(old.SchedulingGates) > 0
	for _, s := range []*corev1.PodSpec{old, spec} {
		for _, containers := range [][]corev1.Container{s.InitContainers, s.Containers} {
			for i := range containers {
				containers[i].Image = ""
			}
		}
		s.ActiveDeadlineSeconds, s.Tolerations, s.SchedulingGates = nil, nil, nil
		s.TerminationGracePeriodSeconds = new(ptr.Deref(s.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
		if isGated {
			s.NodeSelector, s.Affinity = nil, nil
		}
	}
	if !equality.Semantic.DeepEqual(old, spec) {
		errs = append(errs, field.Forbidden(path, "pod updates may not change fields other than images, tolerations, scheduling gates and activeDeadlineSeconds"))
	}
	return errs
}

// validateSuspendedJobChange allows a change only to where the Job's Pods may run. It alters both specs.
func validateSuspendedJobChange(old, spec *corev1.PodSpec) field.ErrorList {
	for _, s := range []*corev1.PodSpec{old, spec} {
		s.NodeSelector, s.Affinity, s.Tolerations, s.SchedulingGates = nil, nil, nil, nil
	}
	if equality.Semantic.DeepEqual(old, spec) {
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath("spec", "template"), field.OmitValueType{}, apivalidation.FieldImmutableErrorMsg)}
}

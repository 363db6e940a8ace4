package main

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// servedVersion returns the version of a CRD to watch, or "" if none is served. It
// prefers the stored one, which needs no conversion webhook.
func servedVersion(obj *unstructured.Unstructured) (name string, err error) {
	// The CRD's own Go type would bring in the API server's module.
	var crd struct {
		Spec struct {
			Versions []struct {
				Name    string `json:"name"`
				Served  bool   `json:"served"`
				Storage bool   `json:"storage"`
			} `json:"versions"`
		} `json:"spec"`
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd)
	if err != nil || !meta.IsStatusConditionTrue(crd.Status.Conditions, "Established") {
		return "", err
	}
	for _, v := range crd.Spec.Versions {
		if v.Served && (name == "" || v.Storage) {
			name = v.Name
		}
	}
	return name, nil
}

package main

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// A definition is the little that is needed of a CustomResourceDefinition, whose
// own Go type would bring in the API server's module.
type definition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Versions []definedVersion `json:"versions"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

type definedVersion struct {
	Name    string `json:"name"`
	Served  bool   `json:"served"`
	Storage bool   `json:"storage"`
}

func newScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	s.AddKnownTypeWithName(crdResource.GroupVersion().WithKind("CustomResourceDefinition"), &definition{})
	return s
}

func (d *definition) DeepCopyObject() runtime.Object {
	c := *d
	c.ObjectMeta = *d.DeepCopy()
	c.Spec.Versions, c.Status.Conditions = slices.Clone(d.Spec.Versions), slices.Clone(d.Status.Conditions)
	return &c
}

// servedVersion returns the version to watch, or "" if none is served. It prefers
// the stored one, which needs no conversion webhook.
func (d *definition) servedVersion() (name string) {
	if d == nil || !meta.IsStatusConditionTrue(d.Status.Conditions, "Established") {
		return ""
	}
	for _, v := range d.Spec.Versions {
		if v.Served && (name == "" || v.Storage) {
			name = v.Name
		}
	}
	return name
}

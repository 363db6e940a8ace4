package main

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, &OldWidget{})
	scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "example.com", Version: "v2", Kind: "Widget"}, &Widget{})
	return scheme
}

// A Widget is the version v2, which the controller reads.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Replicas int `json:"replicas"`
}

// DeepCopyObject returns a copy that shares no memory with w.
func (w *Widget) DeepCopyObject() runtime.Object {
	return &Widget{w.TypeMeta, *w.DeepCopy(), w.Replicas}
}

// Hub marks the version to and from which the others convert.
func (*Widget) Hub() {}

// An OldWidget is the version v1, which the cluster stores.
type OldWidget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Size int `json:"size"`
}

// DeepCopyObject returns a copy that shares no memory with w.
func (w *OldWidget) DeepCopyObject() runtime.Object {
	return &OldWidget{w.TypeMeta, *w.DeepCopy(), w.Size}
}

// ConvertTo fills a Widget.
func (w *OldWidget) ConvertTo(hub conversion.Hub) error {
	to := hub.(*Widget)
	to.ObjectMeta, to.Replicas = w.ObjectMeta, w.Size
	return nil
}

// ConvertFrom fills w from a Widget.
func (w *OldWidget) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*Widget)
	w.ObjectMeta, w.Size = from.ObjectMeta, from.Replicas
	return nil
}

// A validator admits Widgets with an odd number of replicas.
type validator struct{}

func (validator) ValidateCreate(_ context.Context, w *Widget) (admission.Warnings, error) {
	if w.Replicas%2 == 0 {
		return nil, errors.New("a quorum needs an odd number of replicas")
	}
	return nil, nil
}

func (v validator) ValidateUpdate(ctx context.Context, old, w *Widget) (admission.Warnings, error) {
	if w.Replicas == old.Replicas {
		return nil, nil
	}
	return v.ValidateCreate(ctx, w)
}

func (validator) ValidateDelete(context.Context, *Widget) (admission.Warnings, error) {
	return nil, nil
}

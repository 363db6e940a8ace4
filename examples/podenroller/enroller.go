package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
)

const (
	enrolLabel         = "reconq.example.com/enrol"
	enrolledAnnotation = "reconq.example.com/enrolled"
)

type enroller struct {
	plane      dataPlane
	pods       *informer.Informer[*corev1.Pod]
	namespaces *informer.Informer[*corev1.Namespace] // only the Namespaces that have the label
}

// reconcile goes by what the data plane holds. The annotation is only a report:
// anyone can copy or remove it, and it is gone with the Pod.
func (e *enroller) reconcile(ctx context.Context, key types.NamespacedName) error {
	pod, err := e.pods.Get(key)
	if err != nil {
		return err
	}
	wanted, err := e.wants(ctx, pod)
	if err != nil {
		return err
	}
	enrolled, err := e.plane.List(ctx)
	if err != nil {
		return err
	}
	if old, ok := enrolled[key]; ok && (!wanted || old.UID != pod.UID) {
		if err := e.plane.Remove(ctx, old); err != nil {
			return err
		}
	}
	if wanted {
		if err := e.plane.Add(ctx, enrolmentOf(pod)); err != nil {
			return err
		}
		_, err = e.pods.Modify(ctx, pod, func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, enrolledAnnotation, "true") })
	} else if pod != nil {
		_, err = e.pods.Modify(ctx, pod, func(pod *corev1.Pod) { delete(pod.Annotations, enrolledAnnotation) })
	}
	return err
}

// wants fetches the namespace, so the Pod's key runs again when that gains or loses
// the label. A deleted Pod needs no namespace, which may well have gone first.
func (e *enroller) wants(ctx context.Context, pod *corev1.Pod) (bool, error) {
	if pod == nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false, nil
	}
	if pod.Spec.HostNetwork {
		return false, nil // The Pod's addresses are the node's.
	}
	if choice := pod.Labels[enrolLabel]; choice == "true" || choice == "false" {
		return choice == "true", nil
	}
	namespace, err := e.namespaces.Fetch(ctx, types.NamespacedName{Name: pod.Namespace})
	return namespace != nil, err
}

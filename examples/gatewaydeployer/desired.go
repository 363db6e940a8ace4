package main

import (
	"cmp"

	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
)

const gatewayLabel = "reconq.example.com/gateway"

func accountName(gw *Gateway) string { return cmp.Or(gw.Spec.ServiceAccountName, gw.Name) }

func accountFor(gw *Gateway) *corev1ac.ServiceAccountApplyConfiguration {
	return corev1ac.ServiceAccount(gw.Name, gw.Namespace).WithLabels(labelsFor(gw)).WithOwnerReferences(ownerFor(gw))
}

func deploymentFor(gw *Gateway) *appsv1ac.DeploymentApplyConfiguration {
	pod := corev1ac.PodSpec().
		WithServiceAccountName(accountName(gw)).
		WithContainers(corev1ac.Container().WithName("proxy").WithImage(gw.Spec.Image))
	spec := appsv1ac.DeploymentSpec().
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(labelsFor(gw))).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(labelsFor(gw)).WithSpec(pod))
	spec.Replicas = gw.Spec.Replicas // nil is not applied, which leaves the field to an autoscaler
	return appsv1ac.Deployment(gw.Name, gw.Namespace).WithLabels(labelsFor(gw)).WithOwnerReferences(ownerFor(gw)).WithSpec(spec)
}

func labelsFor(gw *Gateway) map[string]string {
	return map[string]string{managedByLabel: manager, gatewayLabel: gw.Name}
}

func ownerFor(gw *Gateway) *metav1ac.OwnerReferenceApplyConfiguration {
	return metav1ac.OwnerReference().
		WithAPIVersion(gatewayKind.GroupVersion().String()).WithKind(gatewayKind.Kind).
		WithName(gw.Name).WithUID(gw.UID).WithController(true)
}

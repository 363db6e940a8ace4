package main

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// labelsFor are also a Deployment's selector, which can never change.
func labelsFor(gw *Gateway) map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": name, "reconq.example.com/gateway": gw.Name}
}

func metadataFor(gw *Gateway) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: gw.Name, Labels: labelsFor(gw)}
}

func accountName(gw *Gateway) string { return cmp.Or(gw.Spec.ServiceAccountName, gw.Name) }

func accountFor(gw *Gateway) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metadataFor(gw)}
}

func deploymentFor(gw *Gateway) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metadataFor(gw),
		Spec: appsv1.DeploymentSpec{
			Replicas: gw.Spec.Replicas, // If it is nil, an autoscaler may set it.
			Selector: &metav1.LabelSelector{MatchLabels: labelsFor(gw)},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labelsFor(gw)},
				Spec: corev1.PodSpec{
					ServiceAccountName: accountName(gw),
					Containers:         []corev1.Container{{Name: "proxy", Image: gw.Spec.Image}},
				},
			},
		},
	}
}

func serviceFor(gw *Gateway) *corev1.Service {
	spec := corev1.ServiceSpec{Type: cmp.Or(gw.Spec.ServiceType, corev1.ServiceTypeClusterIP), Selector: labelsFor(gw)}
	for _, n := range gw.Spec.Ports {
		spec.Ports = append(spec.Ports, corev1.ServicePort{Name: fmt.Sprint("tcp-", n), Protocol: corev1.ProtocolTCP, Port: n, TargetPort: intstr.FromInt32(n)})
	}
	return &corev1.Service{ObjectMeta: metadataFor(gw), Spec: spec}
}

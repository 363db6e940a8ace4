package main

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The types of condition.
const (
	applied = "Applied"
	ready   = "Ready"
)

// setStatus records how applying went. The deployment is needed only if err is nil.
// An unchanged outcome leaves g as it was, so that nothing is written.
func (g *Gateway) setStatus(deployment *appsv1.Deployment, err error) {
	g.Status.ObservedGeneration = g.Generation
	set := func(kind string, status metav1.ConditionStatus, reason, message string) {
		meta.SetStatusCondition(&g.Status.Conditions, metav1.Condition{
			Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: g.Generation,
		})
	}
	if err != nil {
		set(applied, metav1.ConditionFalse, "ApplyFailed", err.Error())
		set(ready, metav1.ConditionUnknown, "ApplyFailed", "The objects do not match the spec")
		return
	}
	set(applied, metav1.ConditionTrue, "Applied", "The objects match the spec")

	want, s := int32(1), deployment.Status
	if deployment.Spec.Replicas != nil {
		want = *deployment.Spec.Replicas
	}
	// Until the Deployment's own controller has seen a change, its counts are of the old Pods.
	if s.ObservedGeneration < deployment.Generation || s.Replicas != want || s.UpdatedReplicas != want || s.AvailableReplicas != want {
		set(ready, metav1.ConditionFalse, "RollingOut", "The Deployment has not rolled out")
		return
	}
	set(ready, metav1.ConditionTrue, "RolledOut", fmt.Sprintf("Pods available: %d", want))
}

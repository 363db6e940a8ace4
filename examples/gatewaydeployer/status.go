package main

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/queue"
)

// The types of condition. SetReady sets the second.
const (
	applied = "Applied"
	ready   = "Ready"
)

// setStatus records a run's result. The same result leaves g as it was, so that nothing is written.
func (g *Gateway) setStatus(result error) {
	g.Status.ObservedGeneration = g.Generation
	c := metav1.Condition{Type: applied, Status: metav1.ConditionTrue, Reason: "Applied", Message: "The objects match the spec", ObservedGeneration: g.Generation}
	if queue.Failed(result) {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, "ApplyFailed", result.Error()
	}
	meta.SetStatusCondition(&g.Status.Conditions, c)
	reconq.SetReady(&g.Status.Conditions, g.Generation, result)
}

// awaitRollout returns nil once all the Pods are new and available.
func awaitRollout(d *appsv1.Deployment) error {
	want, s := ptr.Deref(d.Spec.Replicas, 1), d.Status
	// Until the Deployment's own controller has seen a change, its counts are of the old Pods.
	if s.ObservedGeneration < d.Generation || s.Replicas != want || s.UpdatedReplicas != want || s.AvailableReplicas != want {
		return queue.Waiting("RollingOut", "The Deployment has not rolled out")
	}
	return nil
}

package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

// report tells the log and the Pod's owner what was done. Events are best effort:
// one that cannot be written neither holds up a repair nor repeats it.
func (r *repairer) report(ctx context.Context, pod *corev1.Pod) {
	reason := "BrokenPodLabelled"
	if r.action == "delete" {
		reason = "BrokenPodDeleted"
	}
	logger, now := klog.FromContext(ctx), metav1.Now()
	logger.Info("Dealt with a broken Pod", "action", r.action, "uid", pod.UID)
	_, err := r.events.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, GenerateName: "podrepair-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Source:         corev1.EventSource{Component: "podrepair", Host: r.node},
		Type:           corev1.EventTypeWarning,
		Reason:         reason,
		Message:        fmt.Sprintf("Init container %s failed with exit code %d", r.container, r.exitCode),
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	})
	if err != nil {
		logger.Error(err, "Could not write the Event")
	}
}

package main

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
)

const brokenLabel = "reconq.example.com/broken"

type repairer struct {
	options
	pods   *informer.Informer[*corev1.Pod]
	events events.EventRecorder
}

// reconcile writes only on condition that the Pod is as the cache shows it. So a
// Pod that has recovered meanwhile, or a new one of the same name, comes to no harm.
func (r *repairer) reconcile(ctx context.Context, key types.NamespacedName) error {
	pod, err := r.pods.Get(key)
	if pod == nil || pod.DeletionTimestamp != nil {
		return err
	}
	switch status := initStatus(pod, r.container); {
	case status.Ready && r.action == "label":
		_, err = r.pods.Modify(ctx, pod, func(pod *corev1.Pod) { delete(pod.Labels, brokenLabel) })
		return err
	case !r.hasFailed(status):
		return nil
	case r.action == "delete":
		err = r.pods.Delete(ctx, pod, informer.IfUnchanged())
	case pod.Labels[brokenLabel] == "true":
		return nil
	default:
		_, err = r.pods.Modify(ctx, pod, func(pod *corev1.Pod) { metav1.SetMetaDataLabel(&pod.ObjectMeta, brokenLabel, "true") })
	}
	if err == nil {
		r.report(ctx, pod)
	}
	return err
}

// report tells the log and the Pod's owner what was done. The Event is sent in the
// background, so one that cannot be written neither holds up a repair nor repeats it.
func (r *repairer) report(ctx context.Context, pod *corev1.Pod) {
	reason, action := "BrokenPodLabelled", "Label"
	if r.action == "delete" {
		reason, action = "BrokenPodDeleted", "Delete"
	}
	klog.FromContext(ctx).Info("Dealt with a broken Pod", "action", r.action, "uid", pod.UID)
	r.events.Eventf(pod, nil, corev1.EventTypeWarning, reason, action, "Init container %s failed with exit code %d", r.container, r.exitCode)
}

func initStatus(pod *corev1.Pod, container string) corev1.ContainerStatus {
	for _, status := range pod.Status.InitContainerStatuses {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// hasFailed looks in both places where a failure can be. Under restartPolicy Never
// it stays in State; otherwise it soon moves to LastTerminationState. A container
// that is running again may yet succeed.
func (o *options) hasFailed(status corev1.ContainerStatus) bool {
	end := status.State.Terminated
	if status.State.Waiting != nil {
		end = status.LastTerminationState.Terminated
	}
	return end != nil && int(end.ExitCode) == o.exitCode && strings.Contains(end.Message, o.message)
}

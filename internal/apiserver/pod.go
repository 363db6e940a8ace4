package apiserver

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

var statusCreated = &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}

// bind assigns a Pod to a Node, as a scheduler asks.
func (s *store) bind(req *request, old *object) (runtime.Object, error) {
	binding, assigned := as[corev1.Binding](req.body), get[string](old.Object, "spec", "nodeName")
	switch target := binding.Target; {
	case target.Name == "", target.Kind != "" && target.Kind != "Node":
		return nil, errors.New("the binding's target must be a Node with a name")
	case binding.UID != "" && binding.UID != old.GetUID(), binding.ResourceVersion != "" && binding.ResourceVersion != old.GetResourceVersion():
		return nil, conflict(req.res, req.name, "the binding is for another UID or version")
	case deleting(old):
		return nil, conflict(req.res, req.name, "pod %s is being deleted, cannot be assigned to a host", req.name)
	case assigned != "":
		return nil, conflict(req.res, req.name, "pod %s is already assigned to node %q", req.name, assigned)
	case len(get[[]any](old.Object, "spec", "schedulingGates")) > 0:
		return nil, conflict(req.res, req.name, "pod %s has non-empty .spec.schedulingGates", req.name)
	}
	pod := editable(old)
	setIn(pod, "spec", "nodeName", binding.Target.Name)
	if len(binding.Annotations) > 0 {
		pod.SetAnnotations(labels.Merge(pod.GetAnnotations(), binding.Annotations))
	}
	setCondition(pod, string(corev1.PodScheduled), true, "")
	pod, err := normalize(pod)
	if err != nil {
		return nil, err
	}
	if !req.dryRun() {
		s.commit(ref{table: s.table(req.res), key: req.key()}, pod)
	}
	return statusCreated, nil
}

// evict deletes a Pod, if its disruption budget allows.
func (s *store) evict(req *request, pod *object) (runtime.Object, error) {
	if options := as[policyv1.Eviction](req.body).DeleteOptions; options != nil {
		req.deleteOptions = *options
	}
	req.deleteOptions.DryRun = append(req.deleteOptions.DryRun, req.writeOptions.DryRun...)
	if err := s.spendBudget(req, as[corev1.Pod](pod)); err != nil {
		return nil, err
	}
	if _, err := s.delete(req, pod); err != nil {
		return nil, err
	}
	return statusCreated, nil
}

// spendBudget takes one disruption from the budget that covers a Pod. It goes by the
// budget's status, which in a real cluster a controller keeps up to date.
func (s *store) spendBudget(req *request, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil || slices.Contains([]corev1.PodPhase{corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed}, pod.Status.Phase) {
		return nil
	}
	t := s.table(builtIns()[budgets.WithVersion("v1")])
	var covering []*policyv1.PodDisruptionBudget
	for _, obj := range t.objects {
		if b := as[policyv1.PodDisruptionBudget](obj); b.Namespace == pod.Namespace && selects(b.Spec.Selector, pod.Labels) {
			covering = append(covering, b)
		}
	}
	switch {
	case len(covering) > 1:
		return errors.New("this pod has more than one PodDisruptionBudget, which the eviction subresource does not support")
	case len(covering) == 0, evictsFreely(covering[0], pod):
		return nil
	}
	b := covering[0]
	if err := checkBudget(b); err != nil || req.dryRun() {
		return err
	}
	b.Status.DisruptionsAllowed--
	if b.Status.DisruptedPods == nil {
		b.Status.DisruptedPods = map[string]metav1.Time{}
	}
	b.Status.DisruptedPods[pod.Name] = metav1.Now()
	spent, err := toObject(b, t.res.kind)
	if err != nil {
		return err
	}
	s.commit(ref{table: t, key: keyOf(spent)}, spent)
	return nil
}

// evictsFreely reports whether the Pod is not ready, and the budget lets such a Pod go.
func evictsFreely(b *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	always := b.Spec.UnhealthyPodEvictionPolicy != nil && *b.Spec.UnhealthyPodEvictionPolicy == policyv1.AlwaysAllow
	return !ready && (always || b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy)
}

// checkBudget returns a 429 unless the budget has a disruption to give.
func checkBudget(b *policyv1.PodDisruptionBudget) error {
	refuse := func(retryAfter int, why string) error {
		err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfter)
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + b.Name + " " + why}}
		return err
	}
	switch status := b.Status; {
	case status.ObservedGeneration < b.Generation:
		return refuse(10, "is still being processed by the server.")
	case status.DisruptionsAllowed <= 0:
		return refuse(0, fmt.Sprintf("needs %d healthy pods and has %d currently", status.DesiredHealthy, status.CurrentHealthy))
	default:
		return nil
	}
}

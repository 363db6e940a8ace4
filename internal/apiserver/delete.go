package apiserver

import (
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func (s *store) delete(req *request, old *object) (runtime.Object, error) {
	res := req.res
	if err := checkPreconditions(res, old, req.deleteOptions.Preconditions); err != nil {
		return nil, err
	}
	last, gone := s.remove(ref{table: s.table(res), key: keyOf(old)}, &req.deleteOptions)
	if !gone || res.has(returnsDeleted) {
		return res.view(last), nil
	}
	return &metav1.Status{
		Status:  metav1.StatusSuccess,
		Details: &metav1.StatusDetails{Name: old.GetName(), Group: res.Group, Kind: res.Resource, UID: old.GetUID()},
	}, nil
}

func (s *store) deleteCollection(req *request) (runtime.Object, error) {
	items := req.selector.pick(s.table(req.res).objects)
	deleted := page{items: items, version: s.formatVersion(s.version)}
	for _, obj := range items {
		if _, err := s.delete(req, obj); err != nil {
			return nil, err
		}
	}
	return deleted.object(req.res), nil
}

func checkPreconditions(res *resource, obj *object, want *metav1.Preconditions) error {
	switch {
	case want == nil:
		return nil
	case want.UID != nil && *want.UID != obj.GetUID():
		return conflict(res, obj.GetName(), "the UID in the precondition (%s) does not match the UID in record (%s)", *want.UID, obj.GetUID())
	case want.ResourceVersion != nil && *want.ResourceVersion != obj.GetResourceVersion():
		return conflict(res, obj.GetName(), "the ResourceVersion in the precondition (%s) does not match the ResourceVersion in record (%s)",
			*want.ResourceVersion, obj.GetResourceVersion())
	default:
		return nil
	}
}

// remove deletes an object, or marks it as being deleted if something holds it.
// It returns the object's last state.
func (s *store) remove(at ref, opts *metav1.DeleteOptions) (last *object, gone bool) {
	res, old := at.table.res, at.get()
	last = markDeleted(res, old, opts)
	gone = !lingers(res, last)
	if gone && !res.is(pods) { // Only a Pod is marked as deleted even when it goes at once.
		last = old
	}
	if len(opts.DryRun) > 0 {
		return last, gone
	}
	if !reflect.DeepEqual(old.Object, last.Object) {
		s.commit(at, last)
	}
	if gone {
		s.commit(at, nil)
		last = editable(last)
		s.stamp(last, s.version)
	}
	return last, gone
}

// lingers reports whether an object that is marked as deleted has to stay.
func lingers(res *resource, obj *object) bool {
	return len(obj.GetFinalizers()) > 0 || gracePeriod(obj) > 0 || res.is(namespaces)
}

func gracePeriod(obj *object) int64 {
	return get[int64](obj.Object, "metadata", "deletionGracePeriodSeconds")
}

func markDeleted(res *resource, old *object, opts *metav1.DeleteOptions) *object {
	obj := editable(old)
	setPropagation(res, obj, opts)

	grace, since := graceFor(res, old, opts), time.Now()
	if deleting(old) {
		// A later delete can only shorten the grace period, by asking to.
		if opts.GracePeriodSeconds == nil || grace >= gracePeriod(old) {
			return obj
		}
		since = old.GetDeletionTimestamp().Add(-time.Duration(gracePeriod(old)) * time.Second)
	} else {
		markContainer(res, obj)
		if generation := old.GetGeneration(); generation > 0 && !res.is(crds) {
			obj.SetGeneration(generation + 1)
		}
	}
	obj.SetDeletionTimestamp(&metav1.Time{Time: since.Add(time.Duration(grace) * time.Second)})
	obj.SetDeletionGracePeriodSeconds(&grace)
	return obj
}

// graceFor returns the seconds that a kubelet gets to stop a Pod. This server has no kubelets, so a Pod with
// a grace period stays until it is deleted with a grace period of zero.
func graceFor(res *resource, obj *object, opts *metav1.DeleteOptions) int64 {
	phase := corev1.PodPhase(get[string](obj.Object, "status", "phase"))
	if !res.is(pods) || get[string](obj.Object, "spec", "nodeName") == "" || phase == corev1.PodSucceeded || phase == corev1.PodFailed {
		return 0
	}
	seconds, set := get[any](obj.Object, "spec", "terminationGracePeriodSeconds").(int64)
	if opts.GracePeriodSeconds != nil {
		seconds = *opts.GracePeriodSeconds
	} else if !set {
		seconds = corev1.DefaultTerminationGracePeriodSeconds
	}
	if seconds < 0 {
		return 1
	}
	return seconds
}

// setPropagation sets the finalizer that tells the garbage collector what to do with the object's
// dependents. If the request has no policy, an existing finalizer stays.
func setPropagation(res *resource, obj *object, opts *metav1.DeleteOptions) {
	finalizers := obj.GetFinalizers()
	policy := metav1.DeletePropagationBackground
	switch orphan := opts.OrphanDependents; { //nolint:staticcheck // Deprecated, but servers still honour it.
	case opts.PropagationPolicy != nil:
		policy = *opts.PropagationPolicy
	case orphan != nil:
		if *orphan {
			policy = metav1.DeletePropagationOrphan
		}
	case slices.ContainsFunc(finalizers, isCollectorFinalizer):
		return
	case res.has(orphansByDefault):
		policy = metav1.DeletePropagationOrphan
	}
	want := collectorFinalizers[policy]
	finalizers = slices.DeleteFunc(finalizers, func(f string) bool { return f != want && isCollectorFinalizer(f) })
	if want != "" && !slices.Contains(finalizers, want) {
		finalizers = append(finalizers, want)
	}
	setFinalizers(obj, finalizers)
}

func setFinalizers(obj *object, finalizers []string) {
	if len(finalizers) == 0 {
		finalizers = nil // Only nil removes the field.
	}
	obj.SetFinalizers(finalizers)
}

func (s *store) dropFinalizer(at ref, name string) {
	obj := editable(at.get())
	setFinalizers(obj, slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool { return f == name }))
	s.replace(at, obj)
}

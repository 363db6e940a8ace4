package apiserver

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Namespaces and CRDs are containers. Deleting a container deletes its contents. The container stays until
// its contents have gone, and no object can be created in it meanwhile.

const crdFinalizer = "customresourcecleanup.apiextensions.k8s.io"

// containers returns those of an object's containers that are being deleted.
func (s *store) containers(res *resource, k key) []ref {
	candidates := []ref{
		{table: s.tables[namespaces.WithVersion("v1")], key: key{Name: k.Namespace}},
		{table: s.tables[crds.WithVersion("")], key: key{Name: res.GroupResource().String()}},
	}
	return slices.DeleteFunc(candidates, func(at ref) bool {
		return at.table == nil || at.get() == nil || !deleting(at.get()) ||
			s.live[at.get().GetUID()] != at // A fake clientset holds the container, and deletes no contents.
	})
}

func (s *store) contents(container ref) []ref {
	var found []ref
	name, isNamespace := container.key.Name, container.table.res.is(namespaces)
	for _, t := range s.tables {
		defined := !isNamespace && !t.res.typed && t.res.GroupResource().String() == name
		for k := range t.objects {
			if defined || isNamespace && k.Namespace == name {
				found = append(found, ref{table: t, key: k})
			}
		}
	}
	slices.SortFunc(found, compareRefs)
	return found
}

func (s *store) refuseIfEmptying(res *resource, k key) error {
	emptying := s.containers(res, k)
	if len(emptying) == 0 {
		return nil
	}
	container := emptying[0]
	why := fmt.Errorf("%s %s is being terminated", container.table.res.kind.Kind, container.key.Name)
	err := apierrors.NewForbidden(res.GroupResource(), k.Name, why)
	if container.table.res.is(namespaces) {
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{
			Type: corev1.NamespaceTerminatingCause, Message: why.Error(), Field: "metadata.namespace",
		}}
	}
	return err
}

// markContainer shows on a container that its deletion has begun.
func markContainer(res *resource, obj *object) {
	switch res.GroupResource() {
	case namespaces:
		setIn(obj, "status", "phase", string(corev1.NamespaceTerminating))
	case crds:
		obj.SetFinalizers(append(obj.GetFinalizers(), crdFinalizer))
		setCondition(obj, "Terminating", true, "InstanceDeletionInProgress")
	}
}

// empty deletes the contents of a container that is being deleted, and then the container itself.
func (s *store) empty(at ref, obj *object) {
	isNamespace := at.table.res.is(namespaces) && deleting(obj)
	isCRD := at.table.res.is(crds) && awaits(obj, crdFinalizer)
	if !isNamespace && !isCRD {
		return
	}
	background := metav1.DeletePropagationBackground
	emptied := true
	for _, content := range s.contents(at) {
		if _, gone := s.remove(content, &metav1.DeleteOptions{PropagationPolicy: &background}); !gone {
			emptied = false
		}
	}
	switch {
	case emptied && isCRD:
		s.dropFinalizer(at, crdFinalizer)
	case emptied && len(obj.GetFinalizers()) == 0:
		s.commit(at, nil)
	}
}

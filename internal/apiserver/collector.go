package apiserver

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var collectorFinalizers = map[metav1.DeletionPropagation]string{
	metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
	metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
}

func isCollectorFinalizer(name string) bool {
	return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
}

// awaits reports whether obj is being deleted and still has the finalizer.
func awaits(obj *object, finalizer string) bool {
	return deleting(obj) && slices.Contains(obj.GetFinalizers(), finalizer)
}

// trackOwners updates the graph of owners after a change, and queues the objects that the garbage collector
// must look at as a result.
func (s *store) trackOwners(at ref, c change) {
	if c.before != nil {
		for _, owner := range c.before.GetOwnerReferences() {
			if delete(s.dependents[owner.UID], at); len(s.dependents[owner.UID]) == 0 {
				delete(s.dependents, owner.UID)
			}
			if ownerAt, ok := s.live[owner.UID]; ok {
				s.enqueue(ownerAt)
			}
		}
	}
	uid := cmp.Or(c.after, c.before).GetUID()
	if c.before == nil || c.after == nil {
		for _, dependent := range s.dependentsOf(uid) {
			s.enqueue(dependent)
		}
	}
	if c.after == nil {
		delete(s.live, uid)
		return
	}
	s.live[uid], s.everSeen[uid] = at, at.key
	for _, owner := range c.after.GetOwnerReferences() {
		if s.dependents[owner.UID] == nil {
			s.dependents[owner.UID] = map[ref]bool{}
		}
		s.dependents[owner.UID][at] = true
	}
}

func (s *store) dependentsOf(owner types.UID) []ref {
	return slices.SortedFunc(maps.Keys(s.dependents[owner]), compareRefs)
}

func compareRefs(a, b ref) int {
	return cmp.Or(cmp.Compare(a.table.res.Resource, b.table.res.Resource), compareKeys(a.key, b.key))
}

// collect deletes an object whose owners have all gone, or wait for it to go. As in a cluster, an owner in
// another namespace counts as gone, and a cluster-scoped object with a namespaced owner is never collected.
// An owner that never existed counts as present, unlike in a cluster, so that a test can have a Pod without
// its ReplicaSet.
func (s *store) collect(at ref, obj *object) {
	owners := obj.GetOwnerReferences()
	inOtherNamespace := func(owner metav1.OwnerReference) bool {
		namespace := s.everSeen[owner.UID].Namespace
		return namespace != "" && namespace != at.key.Namespace
	}
	if deleting(obj) || at.key.Namespace == "" && slices.ContainsFunc(owners, inOtherNamespace) {
		return
	}
	policy := metav1.DeletePropagationBackground
	lost := func(owner metav1.OwnerReference) bool {
		ownerAt, isLive := s.live[owner.UID]
		if isLive && awaits(ownerAt.get(), metav1.FinalizerDeleteDependents) {
			if len(s.dependents[obj.GetUID()]) > 0 {
				policy = metav1.DeletePropagationForeground
			}
			return true
		}
		_, existed := s.everSeen[owner.UID]
		return existed && !isLive || inOtherNamespace(owner)
	}
	switch kept := slices.DeleteFunc(slices.Clone(owners), lost); len(kept) {
	case len(owners):
	case 0:
		opts := &metav1.DeleteOptions{PropagationPolicy: &policy}
		if slices.ContainsFunc(obj.GetFinalizers(), isCollectorFinalizer) {
			opts.PropagationPolicy = nil // The object's finalizer says what the policy is.
		}
		s.remove(at, opts)
	default:
		s.setOwners(at, kept)
	}
}

// releaseDependents orphans or deletes the dependents of an object that has one of the garbage collector's
// finalizers. It removes that finalizer once no dependent blocks the deletion.
func (s *store) releaseDependents(at ref, obj *object) {
	uid := obj.GetUID()
	isOwner := func(owner metav1.OwnerReference) bool { return owner.UID == uid }
	switch {
	case awaits(obj, metav1.FinalizerOrphanDependents):
		for _, dependent := range s.dependentsOf(uid) {
			s.setOwners(dependent, slices.DeleteFunc(dependent.get().GetOwnerReferences(), isOwner))
		}
		s.dropFinalizer(at, metav1.FinalizerOrphanDependents)

	case awaits(obj, metav1.FinalizerDeleteDependents):
		for _, dependent := range s.dependentsOf(uid) {
			s.collect(dependent, dependent.get())
		}
		for dependent := range s.dependents[uid] {
			for _, owner := range dependent.get().GetOwnerReferences() {
				if isOwner(owner) && owner.BlockOwnerDeletion != nil && *owner.BlockOwnerDeletion {
					return
				}
			}
		}
		s.dropFinalizer(at, metav1.FinalizerDeleteDependents)
	}
}

func (s *store) setOwners(at ref, owners []metav1.OwnerReference) {
	if len(owners) == 0 {
		owners = nil // Only nil removes the field.
	}
	obj := editable(at.get())
	obj.SetOwnerReferences(owners)
	s.commit(at, obj)
}

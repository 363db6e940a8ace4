package handler

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/queue"
)

// Owner is a [Map] from an object to its owners of a namespaced kind, which are
// in its own namespace. Every owner reference of that group and kind counts,
// whatever its version, and whether or not it is the controller.
//
// It panics if owner has no kind, or has a version in its group.
func Owner(q *queue.Queue[types.NamespacedName], owner schema.GroupKind, when ...Predicate) cache.ResourceEventHandler {
	return Map(q, ownerKeys(owner, metav1.Object.GetNamespace), when...)
}

// ClusterOwner is [Owner] for a cluster-scoped kind, whose keys have no namespace.
func ClusterOwner(q *queue.Queue[types.NamespacedName], owner schema.GroupKind, when ...Predicate) cache.ResourceEventHandler {
	return Map(q, ownerKeys(owner, func(metav1.Object) string { return "" }), when...)
}

func ownerKeys(owner schema.GroupKind, namespace func(child metav1.Object) string) func(metav1.Object) []types.NamespacedName {
	if owner.Kind == "" || owner.Group == "v1" || strings.Contains(owner.Group, "/") {
		panic(fmt.Sprintf("handler: no owner can have group %q and kind %q: give a kind, and a group without its version", owner.Group, owner.Kind))
	}
	return func(child metav1.Object) (keys []types.NamespacedName) {
		for _, ref := range child.GetOwnerReferences() {
			if schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == owner {
				keys = append(keys, types.NamespacedName{Namespace: namespace(child), Name: ref.Name})
			}
		}
		return keys
	}
}

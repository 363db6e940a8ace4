package handler

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/queue"
)

// Owner is a [Map] from an object to its owners of a kind. Every owner reference of that
// group and kind counts, whatever its version, and whether or not it is the controller.
//
// An owner's key has the object's namespace, unless the informer's Client also has an informer of the
// owner's kind and that kind is cluster-scoped. Until the server has said whether the kind has namespaces,
// the key is queued both with and without the namespace.
//
// It panics if owner has no kind, or has a version in its group.
func Owner(q *queue.Queue[types.NamespacedName], owner schema.GroupKind, when ...Predicate) cache.ResourceEventHandler {
	return owners(q, owner, when, func(e event.Event) event.Scope {
		if e.ScopeOf == nil {
			return event.Namespaced
		}
		return e.ScopeOf(owner)
	})
}

// ClusterOwner is [Owner] for a kind that is known to be cluster-scoped, so its keys never
// have a namespace.
func ClusterOwner(q *queue.Queue[types.NamespacedName], owner schema.GroupKind, when ...Predicate) cache.ResourceEventHandler {
	return owners(q, owner, when, func(event.Event) event.Scope { return event.ClusterScoped })
}

func owners(q *queue.Queue[types.NamespacedName], owner schema.GroupKind, when []Predicate, scopeOf func(event.Event) event.Scope) cache.ResourceEventHandler {
	need(q != nil, "Owner", "a queue", when)
	if owner.Kind == "" || owner.Group == "v1" || strings.Contains(owner.Group, "/") {
		panic(fmt.Sprintf("handler: no owner can have group %q and kind %q: give a kind, and a group without its version", owner.Group, owner.Kind))
	}
	return &adapter{needs: needsOf[queue.Object](when), replayable: true, handle: func(e event.Event) {
		if !passes(e, when) {
			return
		}
		addKeys(q, typed[metav1.Object](e), func(child metav1.Object) (keys []types.NamespacedName) {
			for _, ref := range child.GetOwnerReferences() {
				if schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() != owner {
					continue
				}
				scope := scopeOf(e)
				if scope != event.ClusterScoped {
					keys = append(keys, types.NamespacedName{Namespace: child.GetNamespace(), Name: ref.Name})
				}
				if scope != event.Namespaced {
					keys = append(keys, types.NamespacedName{Name: ref.Name})
				}
			}
			return keys
		})
	}}
}

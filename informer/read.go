package informer

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Get returns the cached object, or nil and no error if it is absent or filtered
// out. A cluster-scoped resource ignores the key's namespace. If the cache cannot
// tell, the error wraps ErrUnavailable and the cause.
//
// Caches lag the server and each other. Before destroying something because an
// object is absent, confirm that with GetLive.
func (i *Informer[T]) Get(key types.NamespacedName) (T, error) {
	return as[T](i.view.Get(key))
}

// List returns the cached objects in a namespace that match s, ordered by
// namespace and name. "" means every namespace, and a nil s every object. If s demands
// a label's value, the cost is that of the objects which have it.
//
// If the cache cannot tell, the error wraps ErrUnavailable. If it may lack only
// some, List returns the rest and an error that wraps ErrIncomplete.
func (i *Informer[T]) List(namespace string, s labels.Selector) ([]T, error) {
	return allAs[T](i.view.List(namespace, orEverything(s)))
}

// Fetch is Get that subscribes. When ctx is a reconcile's, its key is queued again
// whenever the object changes, appears, vanishes or becomes available. With any
// other context it subscribes to nothing.
//
// Unlike Get, it is ErrUnavailable wherever no change could wake the key: once the Client has
// stopped, in a namespace that WithNamespaces leaves out, and for a key that lacks the namespace
// which its resource needs.
//
// A successful run replaces its key's subscriptions, and a failed one adds to
// them. So Get the object being reconciled, and Fetch what it refers to: once it
// is deleted, its last run fetches nothing and leaves nothing behind.
//
// A key that fetches its own object leaves nothing behind either: once the object is deleted, the
// handler that calls AddObject decides whether a new object of that name runs the key.
//
// A change that a Transform removes wakes no key. Ten minutes after a give-up, a key stays subscribed
// only to what its last run fetched.
func (i *Informer[T]) Fetch(ctx context.Context, key types.NamespacedName) (T, error) {
	return as[T](i.view.Fetch(ctx, key))
}

// FetchList is List that subscribes, as Fetch does: the running key is queued
// again when an object in the result changes, arrives or leaves.
func (i *Informer[T]) FetchList(ctx context.Context, namespace string, s labels.Selector) ([]T, error) {
	return allAs[T](i.view.FetchList(ctx, namespace, orEverything(s)))
}

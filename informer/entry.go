package informer

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// An entry is one immutable version of one object.
type entry[T Object] struct {
	key     types.NamespacedName
	uid     types.UID
	version string
	body    body[T] // nil if a filter rejected the object
}

// A body is a way of holding an object.
type body[T Object] interface {
	object() T
	labels() labels.Labels
}

func newEntry[T Object](m metav1.Object) *entry[T] {
	return &entry[T]{key: keyOf(m), uid: m.GetUID(), version: m.GetResourceVersion()}
}

func keyOf(m metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: m.GetNamespace(), Name: m.GetName()}
}

// with returns the same version of the object, held another way.
func (e *entry[T]) with(b body[T]) *entry[T] {
	return &entry[T]{e.key, e.uid, e.version, b}
}

// sameVersion is sound only where resource versions can be trusted.
func (e *entry[T]) sameVersion(other *entry[T]) bool {
	return other != nil && e.uid == other.uid && e.version == other.version
}

// err returns why the object cannot be read, or nil.
func (e *entry[T]) err() error {
	if b, ok := e.body.(unreadable[T]); ok {
		return b.cause
	}
	return nil
}

// shared holds an object that every reader is given.
type shared[T Object] struct{ obj T }

func (s shared[T]) object() T             { return s.obj }
func (s shared[T]) labels() labels.Labels { return labels.Set(s.obj.GetLabels()) }

// unreadable stands for an object that exists but cannot be shown.
type unreadable[T Object] struct {
	cause error
	known labels.Labels
}

func (u unreadable[T]) object() (none T)      { return none }
func (u unreadable[T]) labels() labels.Labels { return u.known }

// Entries pass through the Reflector in place of objects, so that it never holds
// what has not been trimmed. It needs only these methods.

func (e *entry[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (e *entry[T]) DeepCopyObject() runtime.Object   { return e }
func (e *entry[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.key.Namespace, Name: e.key.Name, ResourceVersion: e.version}
}

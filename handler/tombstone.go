package handler

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// nameOnly stands for the object of an empty tombstone, until it reaches the
// adapter that knows which type is wanted.
type nameOnly struct{ metav1.ObjectMeta }

func unwrap(tombstone cache.DeletedFinalStateUnknown) metav1.Object {
	if tombstone.Obj != nil {
		return withVersion(as[metav1.Object](tombstone.Obj), "")
	}
	key, err := cache.ParseObjectName(tombstone.Key)
	if err != nil {
		key = cache.ObjectName{Name: tombstone.Key} // from a key function of the user's
	}
	return &nameOnly{metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
}

// named returns a new T that has only the given name.
func named[T metav1.Object](name *nameOnly) T {
	var obj metav1.Object = &metav1.PartialObjectMetadata{}
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Pointer {
		obj = reflect.New(t.Elem()).Interface().(T)
	}
	obj.SetNamespace(name.Namespace)
	obj.SetName(name.Name)
	return as[T](obj)
}

// withVersion returns obj, or a copy of it, at the given resourceVersion.
//
// A queue recognizes a key's own write by its version, and does not cut the key's wait short for that write.
// If a delete kept the last version seen, the queue could mistake the delete for the key's own write.
func withVersion(obj metav1.Object, version string) metav1.Object {
	original, ok := obj.(runtime.Object)
	if !ok || obj.GetResourceVersion() == version {
		return obj
	}
	clone, ok := original.DeepCopyObject().(metav1.Object)
	if !ok || reflect.TypeOf(clone) != reflect.TypeOf(obj) {
		return obj // a transform's wrapper, which cannot copy itself
	}
	clone.SetResourceVersion(version)
	return clone
}

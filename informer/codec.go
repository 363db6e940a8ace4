package informer

import (
	"errors"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconq/reconq/internal/wire"
)

// Object is a pointer to a Kubernetes object, such as *corev1.Pod.
type Object interface {
	metav1.Object
	runtime.Object
}

// A form is the way in which a Go type holds an object.
type form uint8

const (
	customForm form = iota
	builtInForm
	dynamicForm
	metadataForm
)

func formOf[T Object]() form {
	switch t := reflect.TypeFor[T](); {
	case t == reflect.TypeFor[*unstructured.Unstructured]():
		return dynamicForm
	case t == reflect.TypeFor[*metav1.PartialObjectMetadata]():
		return metadataForm
	case t.Kind() == reflect.Pointer && strings.HasPrefix(t.Elem().PkgPath(), "k8s.io/api/"):
		// By package, since custom types get into the built-in scheme, and
		// inherit protobuf methods from what they embed.
		return builtInForm
	}
	return customForm
}

func (f form) hasProto() bool { return f == builtInForm || f == metadataForm }

// generic reports whether the Go type can hold an object of any kind.
func (f form) generic() bool { return f == dynamicForm || f == metadataForm }

// targetOf finds the kind of a Go type that has only one.
func targetOf[T Object](c *Client) (target, error) {
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Pointer {
		return target{kind: t.Name()}, misusef("%v is not a pointer to an API type", t)
	}
	for _, s := range c.schemes {
		kinds, _, _ := s.ObjectKinds(newObject[T]())
		for _, kind := range kinds {
			if kind.Version != runtime.APIVersionInternal {
				return targetOfKind(kind), nil
			}
		}
	}
	return target{kind: t.Elem().Name()}, misusef("the type %v is not registered: pass its scheme to WithScheme", t)
}

func newObject[T Object]() T {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}

func isNil[T Object](obj T) bool {
	v := reflect.ValueOf(obj)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

func deepCopy[T Object](obj T) T { return obj.DeepCopyObject().(T) }

// decode gives the same object whether raw came from a list, a watch or a write,
// although the server states the kind in only some of them.
func decode[T Object](r *resource, raw wire.Object) (_ T, err error) {
	defer func() {
		if recover() != nil { // its value may quote the object
			err = errors.New("cannot be decoded: an unmarshal method of the Go type panicked")
		}
	}()
	obj := newObject[T]()
	into, kind := any(obj), schema.GroupVersionKind{}
	switch obj := into.(type) {
	case *unstructured.Unstructured:
		into, kind = &obj.Object, r.gvk()
	case *metav1.PartialObjectMetadata:
		kind = r.gvk()
	}
	if err := raw.Decode(into); err != nil {
		return *new(T), undecodable(err)
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	return obj, nil
}

// encode returns obj as a request's body, and its content type.
func encode[T Object](c *Client, r *resource, obj T) (body []byte, contentType string, err error) {
	if m, ok := any(obj).(wire.Message); ok && formOf[T]() == builtInForm && !c.jsonOnly {
		body, err = wire.Wrap(r.gvk(), m)
		return body, runtime.ContentTypeProtobuf, err
	}
	obj = deepCopy(obj)
	obj.GetObjectKind().SetGroupVersionKind(r.gvk())
	body, err = json.Marshal(obj)
	return body, runtime.ContentTypeJSON, err
}

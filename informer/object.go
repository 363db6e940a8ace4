package informer

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconq/reconq/internal/api"
)

// Object is a pointer to a Kubernetes object, such as *corev1.Pod.
type Object interface {
	metav1.Object
	runtime.Object
}

// targetOf finds the kind of a Go type that has only one.
func (c *Client) targetOf(t api.Type) (api.Target, error) {
	kind, err := c.writes.KindOf(t.New())
	if err != nil {
		kind.Kind = t.Go.Elem().Name()
	}
	return api.TargetOfKind(kind), err
}

// as returns obj as a T, and nil as the zero T.
func as[T Object](obj api.Object, err error) (T, error) {
	typed, _ := obj.(T)
	return typed, err
}

// allAs returns objects as Ts, and nil for none.
func allAs[T Object](objects []api.Object, err error) ([]T, error) {
	if len(objects) == 0 {
		return nil, err
	}
	typed := make([]T, len(objects))
	for n, obj := range objects {
		typed[n] = obj.(T)
	}
	return typed, err
}

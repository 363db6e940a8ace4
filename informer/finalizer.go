package informer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconq/reconq/internal/api"
)

// A Finalizer is work on an object that must be undone before the object goes.
type Finalizer[T Object] struct {
	// Name is stored on the object, as in "example.com/dns-record". Objects keep
	// it for good, so changing it strands them.
	Name string

	// Work is called for an object that is not being deleted, once the server has
	// the finalizer. It is given the object as that write left it.
	Work func(context.Context, T) error

	// CleanUp is called for an object that is being deleted, until it returns nil.
	// It must cope with work that was never done, or is already undone. Any other
	// result, queue.RequeueAfter included, keeps the finalizer.
	CleanUp func(context.Context, T) error
}

// Finalize is the body of a reconciler that uses a finalizer: return its result.
// It adds the finalizer and calls Work or, once the object is being deleted, calls
// CleanUp and removes the finalizer. Other finalizers are left as they are. It does
// nothing for a nil obj.
//
// Do not use it on an informer whose filter the object can leave: the finalizer
// would stay, with nobody to remove it.
func (w *Writer[T]) Finalize(ctx context.Context, obj T, f Finalizer[T]) error {
	if err := f.validate(); err != nil || api.IsNil(obj) {
		return err
	}
	// A trimmed object may lack its finalizers or its deletionTimestamp. For such
	// a type, a Modify that changes nothing returns the live one.
	obj, err := w.Modify(ctx, obj, func(obj T) {
		if obj.GetDeletionTimestamp() == nil && !slices.Contains(obj.GetFinalizers(), f.Name) {
			obj.SetFinalizers(append(obj.GetFinalizers(), f.Name))
		}
	})
	switch {
	case err != nil:
		return ignoreNotFound(err)
	case obj.GetDeletionTimestamp() == nil:
		return f.Work(ctx, obj)
	case !slices.Contains(obj.GetFinalizers(), f.Name):
		return nil
	}
	if err := f.CleanUp(ctx, api.Copy(obj).(T)); err != nil {
		return err
	}
	return ignoreNotFound(w.removeFinalizer(ctx, obj, f.Name))
}

// removeFinalizer answers a conflict by trying once more on the live object.
// CleanUp may well have written the status, and would do so again on a retry.
func (w *Writer[T]) removeFinalizer(ctx context.Context, obj T, name string) error {
	remove := func(obj T) {
		obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool { return f == name }))
	}
	_, err := w.Modify(ctx, obj, remove)
	if !apierrors.IsConflict(err) {
		return err
	}
	_, err = w.write(ctx, patching, obj, nil, func(c *call) (api.Object, error) {
		live, err := c.get(ctx)
		if err != nil || live.GetUID() != obj.GetUID() {
			return live, err
		}
		c.base = live.GetResourceVersion()
		return c.modify(ctx, live, func(obj api.Object) { remove(obj.(T)) })
	})
	return err
}

func (f Finalizer[T]) validate() error {
	if f.Work == nil || f.CleanUp == nil {
		return fmt.Errorf("informer: the Finalizer %q needs both Work and CleanUp", f.Name)
	}
	if len(validation.IsQualifiedName(f.Name)) > 0 || !strings.Contains(f.Name, "/") {
		return fmt.Errorf("informer: the Finalizer name %q is not of the form example.com/name", f.Name)
	}
	return nil
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

package informer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/write"
)

// A Finalizer is work on an object that must be undone before the object goes.
type Finalizer[T Object] struct {
	// Name is stored on the object, as in "example.com/dns-record". Objects keep
	// it for good, so changing it strands them.
	Name string

	// Work is called for an object that is not being deleted, once the server has
	// the finalizer. It is given the object as that write left it. A shadow calls it
	// too if the finalizer is stored already, so ask Client.IsShadow before changing
	// anything outside the cluster.
	Work func(context.Context, T) error

	// CleanUp is called for an object that is being deleted, until it returns nil.
	// It must cope with work that was never done, or is already undone. Any other
	// result, queue.RequeueAfter included, keeps the finalizer.
	CleanUp func(context.Context, T) error

	// HandedOver says that an object which leaves the informer's filter enters another
	// controller's, which removes the same finalizer, as between shards.
	HandedOver bool
}

// Finalize is the body of a reconciler that uses a finalizer: return its result.
// It adds the finalizer and calls Work or, once the object is being deleted, calls
// CleanUp and removes the finalizer. Before CleanUp it ends each queue.Task that Work began, and
// returns a queue.Waiting until those have returned. Other finalizers are left as they are. It does
// nothing for a nil obj. A shadow never calls CleanUp, nor Work for an object that lacks the finalizer.
//
// Unless f.HandedOver, it refuses to add the finalizer if the run's queue hears of such objects only
// through handler.Filtered. Nobody would remove the finalizer from an object that stopped passing.
// A condition of your own around AddObject strands a finalizer in the same way, and Finalize cannot see it.
func (w *Writer[T]) Finalize(ctx context.Context, obj T, f Finalizer[T]) error {
	return w.finalize(ctx, obj, f, "")
}

// Finalize is the Writer's, but refuses to add the finalizer if the object can leave the
// informer's filter, unless f.HandedOver. Nobody would be left to remove it. An object can
// leave a LabelSelector, an ObjectFilter, Filter.Namespaces, and a FieldSelector on a field
// that can change, but not a Namespace or WithNamespaces. A finalizer that the object already has is
// still served and removed.
func (i *Informer[T]) Finalize(ctx context.Context, obj T, f Finalizer[T]) error {
	return i.finalize(ctx, obj, f, i.leavable)
}

// strandingError says why obj must not get the finalizer, or is nil if it may. leavable is the part of
// an informer's filter that an object can leave, or "".
func (w *Writer[T]) strandingError(ctx context.Context, obj T, f Finalizer[T], leavable string) error {
	filter, record := "the informer's "+leavable, run.From(ctx)
	// A queue knows the kind of an object that states none by the name of its Go type.
	kinds := []string{cmp.Or(obj.GetObjectKind().GroupVersionKind().Kind, w.target.Kind), w.typ.Go.Elem().Name()}
	switch {
	case f.HandedOver:
		return nil
	case leavable != "":
	case record != nil && slices.ContainsFunc(kinds, record.Filtered):
		filter = "handler.Filtered"
	default:
		return nil
	}
	return fmt.Errorf("informer: the finalizer %q would be stranded on an object of %v that leaves %s: "+
		"watch them all, and test the label or field in the reconciler", f.Name, w.target, filter)
}

func (w *Writer[T]) finalize(ctx context.Context, obj T, f Finalizer[T], leavable string) error {
	if err := f.validate(); err != nil || api.IsNil(obj) {
		return err
	}
	refusal := w.strandingError(ctx, obj, f, leavable)
	isShadow, isAdded := w.client.writes.IsShadow(ctx), false
	// A trimmed object may lack its finalizers. For a type that has a Transform, a Modify that changes nothing
	// returns the server's untrimmed object.
	obj, err := w.Modify(ctx, obj, func(obj T) {
		isAdded = refusal == nil && obj.GetDeletionTimestamp() == nil && !slices.Contains(obj.GetFinalizers(), f.Name)
		if isAdded {
			obj.SetFinalizers(append(obj.GetFinalizers(), f.Name))
		}
	})
	if err != nil {
		return ignoreNotFound(err)
	}
	tasks := f.Name + "/" + string(obj.GetUID()) // names the tasks that Work begins
	switch deleting, has := obj.GetDeletionTimestamp() != nil, slices.Contains(obj.GetFinalizers(), f.Name); {
	case !deleting && !has && refusal != nil:
		return refusal
	case isAdded && isShadow:
		return nil // The finalizer was not stored, so nobody would undo the work.
	case !deleting:
		return f.Work(run.WithTaskScope(ctx, tasks), obj)
	case !has:
		return nil
	}
	if err := run.EndTasks(ctx, tasks); err != nil {
		return err
	}
	if !isShadow {
		if err := f.CleanUp(ctx, api.Copy(obj).(T)); err != nil {
			return err
		}
	}

	// CleanUp may well have written the status, and would do so again on a retry.
	_, err = w.Modify(ctx, obj, func(obj T) {
		obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return name == f.Name }))
	}, OnLatest())
	if errors.Is(err, write.ErrReplaced) {
		return nil
	}
	return ignoreNotFound(err)
}

func (f Finalizer[T]) validate() error {
	if f.Work == nil || f.CleanUp == nil {
		return fmt.Errorf("informer: the Finalizer %q needs both Work and CleanUp", f.Name)
	}
	if len(validation.IsQualifiedName(f.Name)) > 0 {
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

package informer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/children"
	"github.com/reconq/reconq/internal/write"
)

// Children are the objects of type T that a controller makes for their owners. They are safe for
// concurrent use.
//
// Every method subscribes, as Informer.Fetch does, so children need no event handler. An owner is
// an object that was read from the server, of a type that the Client knows or with its kind set.
//
// They need the rights to get, list, watch, create and patch T, to delete it for Prune, and to get
// the owner.
type Children[T Object] struct {
	manager string
	all     *Informer[T]
	byOwner *Index[T, types.UID]
}

// A childrenID is what no two Children of one Client may share.
type childrenID struct {
	kind    schema.GroupKind
	manager string
}

// NewChildren returns the children that bear the label reconq.github.io/managed-by=manager, and
// caches only those. manager is also their field manager, and must be a label's value.
//
// A second call with the same kind and manager on one Client is a mistake, because each result would
// prune what the other ensures. Share the first result, or use another manager. A mistake here is
// reported by Run and by every method.
func NewChildren[T Object](c *Client, manager string, opts ...Option) *Children[T] {
	w := NewWriter[T](c)
	_, isTaken := c.children.LoadOrStore(childrenID{kind: w.target.WithKind(w.target.Kind).GroupKind(), manager: manager}, nil)
	switch {
	case w.typ.Form.IsGeneric():
		w.err = api.Misusef("Children need a struct type, not %v", w.typ.Go)
	case manager == "" || len(validation.IsValidLabelValue(manager)) > 0:
		w.err = api.Misusef("the manager %q of Children is not a label's value, such as \"sites\"", manager)
	case isTaken && w.err == nil:
		w.err = api.Misusef("this Client already has Children of that kind with the manager %q: share them, or use another manager", manager)
	}
	all := newInformer(w, Filter[T]{LabelSelector: children.ManagerLabel + "=" + manager}, append(slices.Clip(opts), KeepManagedFields()))
	return &Children[T]{manager: manager, all: all, byOwner: NewIndex(all, func(obj T) []types.UID {
		if ref := metav1.GetControllerOfNoCopy(obj); ref != nil {
			return []types.UID{ref.UID}
		}
		return nil
	})}
}

// Ensure creates or repairs one child of owner, and returns it as it is stored. It sends no request
// if nothing that want sets has changed, and never deletes: a change that the server refuses is
// the error.
//
// want has a name, and is not changed. It sets its fields that are not zero, and every non-nil
// pointer, map entry and list item. A custom type also sets a zero field that has no omitempty or
// omitzero tag. Its status is never sent. What want does not set belongs to the server and to
// others, and what it stops setting is removed.
//
// The child gets a controller reference, the manager's label, the annotation reconq.github.io/want,
// and the owner's namespace if want has none. The child of a namespaced owner must be in that
// namespace, or the garbage collector would delete it. A namespace that WithNamespaces leaves out
// is refused too, since nothing would watch the child.
//
// An object that has the name is taken over if owner controls it, or if it has the label and no
// controller. Any other is left alone, and is an error.
//
// An owner that is being deleted gets no new child: the result is then a copy of want, with no UID.
// If it is orphaning its dependents, nothing is written at all.
func (c *Children[T]) Ensure(ctx context.Context, owner Object, want T) (T, error) {
	err := c.check(owner)
	if err == nil && (api.IsNil(want) || want.GetName() == "") {
		err = api.Misusef("the wanted object needs a name")
	}
	if err != nil {
		return c.all.refuse(write.Ensuring, err)
	}
	key := types.NamespacedName{Namespace: cmp.Or(want.GetNamespace(), owner.GetNamespace()), Name: want.GetName()}
	c.all.view.Subscribe(ctx, key)
	return c.all.do(ctx, write.Ensuring, key, schema.GroupVersionKind{}, nil, func(call *write.Call) (api.Object, error) {
		if watched := c.all.client.namespaces; watched != nil && call.Resource.Namespaced && children.MayOwn(owner, key.Namespace) && !watched.Has(key.Namespace) {
			return nil, api.Misusef("WithNamespaces leaves out the namespace %s, so a child there would never be watched or pruned", key.Namespace)
		}
		return children.Ensure(ctx, call, c.all.view, c.manager, owner, want)
	})
}

// Fetch returns the cached children that owner controls, with the order and the errors of
// Informer.List. They include those that are being deleted.
func (c *Children[T]) Fetch(ctx context.Context, owner Object) ([]T, error) {
	if err := c.check(owner); err != nil {
		return nil, fmt.Errorf("fetching %v: %w", c.all.target, err)
	}
	found, err := c.byOwner.Fetch(ctx, owner.GetUID())
	// Anyone can write a reference, but one that leads to another namespace names no owner.
	return slices.DeleteFunc(found, func(child T) bool { return !children.MayOwn(owner, child.GetNamespace()) }), err
}

// Prune deletes the children that Fetch returns, but for those that keep names. A cluster-scoped
// owner's children in namespaces are named as "namespace/name".
//
// It leaves alone a child that has been replaced or has changed hands, however far the cache lags.
// It deletes nothing while the owner is orphaning its dependents.
func (c *Children[T]) Prune(ctx context.Context, owner Object, keep ...string) error {
	found, err := c.Fetch(ctx, owner)
	if len(found) == 0 || children.IsOrphaning(owner) {
		return err
	}
	kept, needsNamespace := sets.New(keep...), owner.GetNamespace() == "" && found[0].GetNamespace() != ""
	for _, name := range keep {
		if needsNamespace && !strings.Contains(name, "/") {
			return fmt.Errorf("pruning %v: the owner is cluster-scoped, so %q needs the form namespace/name", c.all.target, name)
		}
	}
	errs := []error{err}
	for _, child := range found {
		if !kept.Has(child.GetName()) && !kept.Has(api.KeyOf(child).String()) {
			errs = append(errs, c.delete(ctx, owner, child))
		}
	}
	return errors.Join(errs...)
}

// delete is conditional on the version, because the garbage collector may have just orphaned the
// child. After a conflict it judges the live object.
func (c *Children[T]) delete(ctx context.Context, owner Object, child T) error {
	for rereads := 0; c.isDeletable(owner, child); rereads++ {
		err := c.all.Delete(ctx, child, IfUnchanged())
		if !apierrors.IsConflict(err) || rereads == write.MaxRereads {
			return err
		}
		live, err := c.all.GetLive(ctx, api.KeyOf(child))
		if api.IsNil(live) || live.GetUID() != child.GetUID() {
			return err
		}
		child = live
	}
	return nil
}

func (c *Children[T]) isDeletable(owner Object, child T) bool {
	return child.GetDeletionTimestamp() == nil && metav1.IsControlledBy(child, owner) && child.GetLabels()[children.ManagerLabel] == c.manager
}

// check returns the mistake in the arguments of NewChildren, or in owner.
func (c *Children[T]) check(owner Object) error {
	if c.all.err == nil && (api.IsNil(owner) || owner.GetUID() == "") {
		return api.Misusef("the owner has no UID: pass an object that was read from the server")
	}
	return c.all.err
}

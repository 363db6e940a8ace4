package informer

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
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
// They need the rights to get, list, watch, create and patch T, to delete it for Prune and Recreate,
// and to get the owner.
type Children[T Object] struct {
	writer *Writer[T]
	set    *children.Set
}

// A childrenID is the kind and the manager of a Children. No two Children of one Client may have the same
// childrenID.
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
	return &Children[T]{writer: w, set: children.NewSet(children.Config{
		Client: c.writes, Type: w.typ, Target: w.target, Manager: manager, View: all.view, Namespaces: c.namespaces,
	})}
}

// Ensure creates or repairs one child of owner, and returns it as it is stored. Afterwards the child
// equals what a first Ensure of want would create, apart from what the server has allocated and what
// others have added. Ensure sends no request if that is so already. It deletes only with Recreate, so a
// change that the server refuses is the error. Its only other option is AllowUnknown.
//
// # What want sets
//
// want has a name, and is not changed. It sets its fields that are not zero, and every non-nil pointer,
// map entry and list item. A custom type also sets a zero field that has no omitempty or omitzero tag.
// An atomic list or map that is empty and not nil is set to empty, except in metadata. Of a built-in
// type's list items that repeat a key, the last wins. The status is never sent, nor any metadata but
// labels, annotations, finalizers and owners.
//
// An edit of what want sets is undone, and so is a new order of its list items. What want stops setting
// is removed, unless another manager has applied it. The exception is spec.replicas, if that is a pointer:
// it keeps its value, so that an autoscaler can take over.
//
// A value that the server drops, as behind a closed feature gate, is an error until want changes. So is
// a custom type's omitted false for which the server stores a default of true.
//
// # What it overwrites
//
// In a run, Ensure changes only a child that the run has seen. It compares the child with the first result
// of this run's Get or Fetch, absence included, or with the cache if the run called neither. If they differ in
// more than the status, it changes no value. It makes the child visible to Get and Fetch, and returns a
// conflict that costs the key no attempt. So a reconciler that generates a password when Get finds none never
// replaces a stored password.
//
// An object that has the name is adopted if owner controls it, or if it has the label and no controller.
// Any other is left alone, and is an error. If it has none of our marks, the fields of the manager that
// wrote its controller reference become ours, apart from finalizers.
//
// If the server refuses the sum of want and what others have set, such as two ports of one name, Ensure
// removes what is in the way. It tries what the server names and then what lies beside that, though never the
// rest of a spec or a container, and it removes only what dry runs show to be in the way.
//
// # The owner
//
// The child gets a controller reference, and the owner's namespace if want has none. The child of a
// namespaced owner must be in that namespace, or the garbage collector would delete it. A namespace that
// WithNamespaces leaves out is refused too, since nothing would watch the child.
//
// A child is created only for an owner that a cache of this Client holds or, failing that or after the child
// was deleted, that the server has. An owner that is being deleted gets no new child: the result is then a
// copy of want, with no UID. If it is orphaning its dependents, nothing is written at all.
//
// # Irregular kinds
//
//   - A Secret's stringData is set as data.
//   - The alias serviceAccount is set and removed with serviceAccountName.
//   - A NetworkPolicy's spec, a role's rules and a binding's subjects are wholly want's, even when want
//     leaves them out. The rules of an aggregated ClusterRole are not. policyTypes are derived as the
//     server derives them.
//   - A ServiceAccount's pull secrets merge by name.
//   - A default imagePullPolicy or rollingUpdate is derived again when the image or the strategy
//     changes.
//   - A PersistentVolumeClaim's volumeName, storageClassName and annotations are never taken over.
//
// # What Ensure cannot mend
//
//   - A field that want stops setting stays if managedFields were lost or rewritten, and the annotation
//     reconq.github.io/fields is missing or would be over 16 kB. Nothing else says whose the field was.
//   - What a webhook or a CRD's default filled in from earlier values stays, because the server does
//     not say what it was derived from.
//   - A child that only just fits in etcd, such as a ConfigMap of 980 kB with 14,000 keys, is refused,
//     because its managedFields repeat every key.
//
// A shadow reports a takeover or a repair as one patch, with the fields that it would remove.
func (c *Children[T]) Ensure(ctx context.Context, owner Object, want T, opts ...WriteOption) (T, error) {
	if api.IsNil(want) || want.GetName() == "" {
		return c.writer.refuse(write.Ensuring, api.Misusef("the wanted object needs a name"))
	}
	key := api.KeyOf(want)
	if key.Namespace == "" && !api.IsNil(owner) {
		key.Namespace = owner.GetNamespace()
	}
	return c.writer.do(ctx, write.Ensuring, key, schema.GroupVersionKind{}, opts, func(call *write.Call) (api.Object, error) {
		return c.set.Ensure(ctx, call, owner, want)
	})
}

// Get is Fetch for one name. It returns nil and no error if the cache has no such child of owner. A
// cluster-scoped owner's child in a namespace is named as "namespace/name".
func (c *Children[T]) Get(ctx context.Context, owner Object, name string) (T, error) {
	if err := c.mistake(); err != nil {
		return as[T](nil, err)
	}
	return as[T](c.set.Get(ctx, owner, name))
}

// Fetch returns the cached children that owner controls, with the order and the errors of
// Informer.List. They include those that are being deleted. A child that has lost its label is
// missing until Ensure has found it by its name.
func (c *Children[T]) Fetch(ctx context.Context, owner Object) ([]T, error) {
	if err := c.mistake(); err != nil {
		return nil, err
	}
	return allAs[T](c.set.Fetch(ctx, owner))
}

// Prune deletes the children that Fetch returns, but for those that keep names. Names are as in Get.
//
// It leaves alone a child that has been replaced or has changed hands, however far the cache lags.
// It deletes nothing while the owner is orphaning its dependents.
func (c *Children[T]) Prune(ctx context.Context, owner Object, keep ...string) error {
	if err := c.mistake(); err != nil {
		return err
	}
	return c.set.Prune(ctx, owner, keep)
}

// mistake returns what is wrong with the arguments of NewChildren, or nil.
func (c *Children[T]) mistake() error {
	if c.writer.err == nil {
		return nil
	}
	return fmt.Errorf("children of %v: %w", c.writer.target, c.writer.err)
}

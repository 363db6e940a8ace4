package informer

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/write"
)

// Create creates obj, less its managedFields, and returns it as the server stored it. If the server
// answers only that it succeeded, as it does for a Binding, the result is a copy of obj.
func (w *Writer[T]) Create(ctx context.Context, obj T, opts ...WriteOption) (T, error) {
	return w.write(ctx, write.Creating, obj, opts, func(c *write.Call) (api.Object, error) { return c.Create(ctx, obj) })
}

// Update replaces the object, on condition of its resourceVersion if it has one. It is
// refused if the Client has a Transform for T.
//
// Fields that T does not know survive, as in Modify. For that it first reads the object,
// unless a cache holds that version and saw no such field in it. A stored zero that T omits
// survives too. An edit that lies wholly in the status is an error, if that is a subresource.
func (w *Writer[T]) Update(ctx context.Context, obj T, opts ...WriteOption) (T, error) {
	return w.write(ctx, write.Updating, obj, opts, func(c *write.Call) (api.Object, error) { return c.Update(ctx, obj) })
}

// UpdateStatus is Update for the status subresource. An edit that lies wholly outside the status is
// an error.
func (w *Writer[T]) UpdateStatus(ctx context.Context, obj T, opts ...WriteOption) (T, error) {
	return w.Update(ctx, obj, onStatus(opts)...)
}

func onStatus(opts []WriteOption) []WriteOption {
	return append([]WriteOption{Subresource("status")}, opts...)
}

// Modify calls change on a copy of the object, and patches the difference. If there is
// none it sends nothing, and returns the copy. The copy is of the cached object of obj's
// version, or of obj if no cache has that, so make every edit on change's own
// argument. It is an error if change edits obj. If the Client has a Transform for T, the copy is of
// the server's untrimmed object.
//
// The patch is conditional on obj's resourceVersion, if it has one. If only the current run has
// changed the object since, change is given the newest version instead. On a conflict, return the
// error and let the queue retry, or pass OnLatest. If this Client has otherwise overwritten obj
// and change does nothing to it, change is tried on the newer object too, and any difference
// there is a conflict.
//
// Modify works for any Go type that encoding/json takes. It stores what Update would in each top-level
// field that it changes, zeros included, and leaves the other top-level fields alone.
//
// Fields that T does not know survive, unless change removes the list item, map entry or
// pointer that they lie under. They follow a list item that is unchanged, or that keeps its
// patchMergeKey or, failing that, its name or type. Where there is no telling, Modify fails.
// It may need the right to get the object, unless a cache with no Transform holds that
// version and saw no such field in it.
//
// If the resource has a status subresource, a change to the status is an error. So is a new value that
// the reply lacks, or a false that it has as true, unless the write has AllowUnknown.
func (w *Writer[T]) Modify(ctx context.Context, obj T, change func(T), opts ...WriteOption) (T, error) {
	if change == nil {
		panic("informer: Modify and ModifyStatus need a function")
	}
	return w.write(ctx, write.Modifying, obj, opts, func(c *write.Call) (api.Object, error) {
		return c.Modify(ctx, obj, func(obj api.Object) { change(obj.(T)) })
	})
}

// ModifyStatus is Modify for the status subresource. It stores a status that the object lacks
// altogether, even one of zeros. A change to anything else is an error, except one to a
// built-in type's metadata that the server keeps.
func (w *Writer[T]) ModifyStatus(ctx context.Context, obj T, change func(T), opts ...WriteOption) (T, error) {
	return w.Modify(ctx, obj, change, onStatus(opts)...)
}

// Patch sends a patch for this very object: if obj has a UID, another that has since taken
// its name is a conflict. It is not conditional on the version, unless the patch itself or
// IfUnchanged says so. Build the patch with a JSON encoder, never by joining strings.
//
// A custom resource's status ignores the UID, so there Patch names the newest version that
// it knows of, and reads the object if that is out of date.
func (w *Writer[T]) Patch(ctx context.Context, obj T, pt types.PatchType, patch []byte, opts ...WriteOption) (T, error) {
	verb := write.Patching
	if pt == types.ApplyPatchType {
		verb = write.Applying
	}
	return w.write(ctx, verb, obj, opts, func(c *write.Call) (api.Object, error) { return c.Patch(ctx, obj, pt, patch) })
}

// Apply creates or changes an object by server-side apply. config is one of
// client-go's apply configurations or an Unstructured, and holds every field that
// the manager wants: those that it applied before and now leaves out are removed. Its
// managedFields are not sent, and its UID is a precondition as in Patch.
//
// A typed object is refused, since it would claim its zero values. If the Client has a Transform for the
// resource, a config with a creationTimestamp is refused too, because it was read and so may be trimmed. A
// controller that owns the object passes Force.
func (w *Writer[T]) Apply(ctx context.Context, config any, manager string, opts ...WriteOption) (T, error) {
	object, header, err := write.EncodeConfiguration(config)
	if err != nil {
		return w.refuse(write.Applying, err)
	}
	return w.do(ctx, write.Applying, api.KeyOf(header), header.GroupVersionKind(), opts, func(c *write.Call) (api.Object, error) {
		return c.Apply(ctx, object, header, manager)
	})
}

// Delete deletes this very object: if obj has a UID, another that has since taken
// its name is left alone. It succeeds if the object is already gone or replaced,
// but not if its resource is not served.
//
// The object's dependents are deleted in the background, unless Propagation says otherwise, or the object
// already has the garbage collector's finalizer for orphaning or for foreground deletion.
//
// An object with finalizers, or a Pod with a grace period, stays in the cache with
// a deletionTimestamp until it is gone.
func (w *Writer[T]) Delete(ctx context.Context, obj T, opts ...WriteOption) error {
	_, err := w.write(ctx, write.Deleting, obj, opts, func(c *write.Call) (api.Object, error) { return nil, c.Delete(ctx, obj) })
	return err
}

// Evict deletes a Pod if its disruption budgets allow. If they do not, it returns at once an
// error for which apierrors.IsTooManyRequests is true. In all else it is like Delete.
//
// Evict needs the right to create pods/eviction. The server does not answer with the Pod, so Evict reads the
// Pod if a cache may hold it. Without the right to get the Pod, the cache has the watch's usual lag.
func (w *Writer[T]) Evict(ctx context.Context, obj T, opts ...WriteOption) error {
	_, err := w.write(ctx, write.Evicting, obj, opts, func(c *write.Call) (api.Object, error) { return nil, c.Delete(ctx, obj) })
	return err
}

package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/write"
)

// Ensure creates or repairs one child of owner. view holds the children of the manager.
func Ensure(ctx context.Context, call *write.Call, view *cache.View, manager string, owner, want api.Object) (api.Object, error) {
	c, err := newChild(call, manager, owner, want)
	if err != nil {
		return nil, err
	}
	cached, err := view.Get(call.Key)
	if err != nil {
		return nil, err
	}
	return c.ensure(ctx, cached)
}

// ensure starts from the cached object, or nil. Every write is conditional on the very state that
// it was decided on, so a lagging cache can cost a read but never seize an object.
func (c *child) ensure(ctx context.Context, stored api.Object) (api.Object, error) {
	for rereads := 0; ; rereads++ {
		result, err := c.converge(ctx, stored)
		isStale := apierrors.IsConflict(err) && !errors.Is(err, errOwnerGone) || stored != nil && apierrors.IsNotFound(err)
		if !isStale || rereads == write.MaxRereads {
			return result, err
		}
		stored, err = c.Get(ctx)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
}

// converge decides what to do about the object that has the child's name, which may be nil.
func (c *child) converge(ctx context.Context, stored api.Object) (api.Object, error) {
	isOwn := stored != nil && metav1.IsControlledBy(stored, c.owner)
	switch {
	case isOwn && (c.isCurrent(stored) || IsOrphaning(c.owner)):
		return stored, nil
	case isOwn:
		return c.repair(ctx, stored)
	case c.owner.GetDeletionTimestamp() != nil:
		return c.want, nil
	case stored == nil:
		return c.apply(ctx, write.Precondition{Version: noVersion})
	}
	if err := c.mayAdopt(ctx, stored); err != nil {
		return nil, err
	}
	return c.repair(ctx, stored)
}

// noVersion makes an apply fail if the name is taken. The server ignores it when it creates.
var noVersion = strconv.FormatInt(math.MaxInt64, 10)

func (c *child) apply(ctx context.Context, on write.Precondition) (api.Object, error) {
	object, metadata := maps.Clone(c.body), maps.Clone(c.body["metadata"].(mergepatch.Document))
	object["apiVersion"], object["kind"] = c.Resource.GroupVersionKind().ToAPIVersionAndKind()
	object["metadata"], metadata["name"] = metadata, c.Key.Name
	forced := *c.Call
	forced.Options.Force = true
	return forced.PatchObject(ctx, types.ApplyPatchType, object, on)
}

var errOwnerGone = errors.New("it has no controller, and the owner is being deleted")

// mayAdopt allows an object that has the label and no controller.
func (c *child) mayAdopt(ctx context.Context, stored api.Object) error {
	if ref := metav1.GetControllerOfNoCopy(stored); ref != nil {
		return fmt.Errorf("it exists, and is not a child of %s but of another %s, %s", c.ownerName(), ref.Kind, ref.Name)
	}
	if stored.GetLabels()[ManagerLabel] != c.manager {
		return fmt.Errorf("it exists, and is not a child of %s", c.ownerName())
	}
	// Caches lag each other, so it may be this very owner's deletion that has orphaned it.
	read := write.Call{Client: c.Client, Type: api.Type{Go: reflect.TypeFor[*metav1.PartialObjectMetadata](), Form: api.Metadata}, Verb: write.Getting, Key: api.KeyOf(c.owner)}
	live, err := read.Run(ctx, c.ownerKind, func(read *write.Call) (api.Object, error) { return read.Get(ctx) })
	if apierrors.IsNotFound(err) || err == nil && (live.GetUID() != c.owner.GetUID() || live.GetDeletionTimestamp() != nil) {
		return c.Conflict(errOwnerGone)
	}
	return err
}

func preconditionOn(obj api.Object) write.Precondition {
	return write.Precondition{UID: obj.GetUID(), Version: obj.GetResourceVersion()}
}

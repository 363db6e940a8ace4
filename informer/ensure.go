package informer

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
	"github.com/reconq/reconq/internal/mergepatch"
)

// ensure starts from the cached object, or nil. Every write is conditional on the very state that
// it was decided on, so a lagging cache can cost a read but never seize an object.
func (c *child) ensure(ctx context.Context, stored api.Object) (api.Object, error) {
	for rereads := 0; ; rereads++ {
		result, err := c.converge(ctx, stored)
		isStale := apierrors.IsConflict(err) && !errors.Is(err, errOwnerGone) || stored != nil && apierrors.IsNotFound(err)
		if !isStale || rereads == maxRereads {
			return result, err
		}
		stored, err = c.get(ctx)
		if ignoreNotFound(err) != nil {
			return nil, err
		}
	}
}

// converge decides what to do about the object that has the child's name, which may be nil.
func (c *child) converge(ctx context.Context, stored api.Object) (api.Object, error) {
	isOwn := stored != nil && metav1.IsControlledBy(stored, c.owner)
	switch {
	case isOwn && (c.isCurrent(stored) || isOrphaning(c.owner)):
		return stored, nil
	case isOwn:
		return c.repair(ctx, stored)
	case c.owner.GetDeletionTimestamp() != nil:
		return c.want, nil
	case stored == nil:
		return c.apply(ctx, precondition{version: noVersion})
	}
	if err := c.mayAdopt(ctx, stored); err != nil {
		return nil, err
	}
	return c.repair(ctx, stored)
}

// noVersion makes an apply fail if the name is taken. The server ignores it when it creates.
var noVersion = strconv.FormatInt(math.MaxInt64, 10)

func (c *child) apply(ctx context.Context, on precondition) (api.Object, error) {
	object, metadata := maps.Clone(c.body), maps.Clone(c.body["metadata"].(mergepatch.Document))
	object["apiVersion"], object["kind"] = c.resource.GroupVersionKind().ToAPIVersionAndKind()
	object["metadata"], metadata["name"], metadata["resourceVersion"] = metadata, c.key.Name, on.version
	forced := *c.call
	forced.options.force = true
	// A version alone would not keep an apply from creating an object that has been deleted.
	return forced.patch(ctx, &metav1.ObjectMeta{UID: on.uid}, patch{typ: types.ApplyPatchType, object: object})
}

var errOwnerGone = errors.New("it has no controller, and the owner is being deleted")

// mayAdopt allows an object that has the label and no controller.
func (c *child) mayAdopt(ctx context.Context, stored api.Object) error {
	if ref := metav1.GetControllerOfNoCopy(stored); ref != nil {
		return fmt.Errorf("it exists, and is not a child of %s but of another %s, %s", c.ownerName(), ref.Kind, ref.Name)
	}
	if stored.GetLabels()[managerLabel] != c.manager {
		return fmt.Errorf("it exists, and is not a child of %s", c.ownerName())
	}
	// Caches lag each other, so it may be this very owner's deletion that has orphaned it.
	owners := newWriter[Object](c.client, reflect.TypeFor[*metav1.PartialObjectMetadata]())
	owners.target = api.TargetOfKind(c.ownerKind)
	live, err := owners.GetLive(ctx, keyOf(c.owner))
	if err == nil && (live == nil || live.GetUID() != c.owner.GetUID() || live.GetDeletionTimestamp() != nil) {
		return c.conflict(errOwnerGone)
	}
	return err
}

func preconditionOn(obj api.Object) precondition {
	return precondition{uid: obj.GetUID(), version: obj.GetResourceVersion()}
}

// refusedFields returns the paths that a server's 422 names.
func refusedFields(err error) (paths []string) {
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) && refusal.ErrStatus.Details != nil {
		for _, cause := range refusal.ErrStatus.Details.Causes {
			paths = append(paths, cause.Field)
		}
	}
	return paths
}

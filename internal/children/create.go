package children

import (
	"context"
	"math"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/write"
)

// noVersion makes an apply fail if the name is taken. kube-apiserver ignores the version when it creates.
var noVersion = strconv.FormatInt(math.MaxInt64, 10)

// create makes the child, and fails with a conflict or AlreadyExists if the name is taken.
func (c *child) create(ctx context.Context) (*state, error) {
	// If this owner had the child before, the garbage collector may know more of the owner than the caches do.
	last := c.set.memory.get(c.Key)
	isFirst := last.owner != c.owner.id
	if err := c.confirmOwner(ctx, isFirst); err != nil {
		return nil, err
	}
	absent := c.absent()
	if isFirst || last.replicas == nil {
		c.expectCreate(nil)
	} else if c.keepsReplicas() && valueAt(c.body, "spec", "replicas") == nil {
		absent.body = withValue(absent.body, last.replicas, "spec", "replicas")
	}

	if c.isFake {
		return c.wrote(c.CreateObject(ctx, c.named(absent.body)))
	}
	stored, err := c.apply(ctx, absent.body, write.Precondition{Version: noVersion})
	if refusesVersion(err) {
		stored, err = c.CreateObject(ctx, c.named(absent.body))
	}
	created, err := c.wrote(stored, err)
	return c.settle(ctx, created, err)
}

// expectCreate notes that the owner's child is about to be created. old is the JSON of the child that it
// replaces, or nil. The new child starts with the old one's replicas, which an autoscaler may have chosen.
func (c *child) expectCreate(old mergepatch.Document) {
	c.set.memory.set(c.Key, verdict{request: request{owner: c.owner.id}, replicas: valueAt(old, "spec", "replicas")}, c.set.View.Len)
}

// refusesVersion reports whether a server has refused to create an object that names a version, as Calico's does.
func refusesVersion(err error) bool {
	return api.IsAnswer(err) && !apierrors.IsConflict(err) && strings.Contains(strings.ToLower(err.Error()), "resourceversion")
}

// recreate deletes a child that cannot be changed, and makes it again. It deletes nothing unless a dry run shows
// that the child's existence is all that keeps the wanted object from being created.
func (c *child) recreate(ctx context.Context, s *state, refusal error) (*state, error) {
	if _, err := c.dryRun().CreateObject(ctx, c.named(c.absent().body)); !apierrors.IsAlreadyExists(err) || c.owner.GetDeletionTimestamp() != nil {
		return nil, refusal
	}
	if err := c.confirmOwner(ctx, false); err != nil {
		return nil, err
	}

	deletion := *c.Call
	deletion.Verb, deletion.Options = write.Deleting, write.Options{IfUnchanged: true, Propagation: c.Options.Recreate}
	if err := deletion.Delete(ctx, s.obj); err != nil || c.isShadow {
		return nil, err
	}
	c.expectCreate(s.doc)
	lingering, err := c.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	if lingering != nil {
		return nil, c.awaitDeletion()
	}
	c.see(sighting{})
	return c.create(ctx)
}

func (c *child) awaitDeletion() error {
	return run.Waiting("Recreating", "the old %s %s is being deleted", c.Resource.Kind, c.Key.Name)
}

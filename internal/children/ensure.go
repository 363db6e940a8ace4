package children

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/write"
)

// A child is one call of Ensure.
type child struct {
	*write.Call
	set       *Set
	schema    *mergepatch.Schema
	owner     owner
	ownerKind schema.GroupVersionKind

	want api.Object          // a copy of the caller's, marked as the owner's child
	body mergepatch.Document // the fields that want sets, less its kind, its name and the record
	hash string

	reads *reads // nil outside a run, and in a shadow
	seen  sighting

	isShadow bool // No write is stored, so no write can build on an earlier one.
	isFake   bool // The server has no versions. It is a fake clientset, whose apply is not to be relied on.
}

// Ensure creates or repairs the child that call is about, and returns it as it is stored. The object means
// nothing beside an error.
func (s *Set) Ensure(ctx context.Context, call *write.Call, obj, want api.Object) (api.Object, error) {
	owner, err := s.ownerOf(ctx, obj)
	if err == nil {
		err = s.checkPlace(call, owner, want)
	}
	if err != nil {
		return nil, err
	}
	entry, cached, err := s.View.FetchEntry(ctx, call.Key)
	if err != nil {
		return nil, err
	}
	asked := request{owner: owner.id, want: digestOf(want), allowUnknown: call.Options.AllowUnknown}
	if last := s.memory.get(call.Key); cached != nil && last.request == asked && last.child == preconditionOn(cached) && last.child.Version != "" {
		return cached, last.err
	}

	c, err := s.newChild(ctx, call, owner, want)
	if err != nil {
		return nil, err
	}
	if !c.isShadow {
		c.reads = s.readsOf(ctx)
		c.seen = c.reads.recall(owner.id, call.Key, entry)
	}
	result, err := c.ensure(ctx, cached)
	if err != nil || result == nil {
		return c.want, err
	}
	dropped := c.checkStored(result)
	if isStored := !c.isShadow || result.obj == cached; isStored && asked.want != 0 && !owner.isOrphaning() {
		s.memory.set(call.Key, verdict{request: asked, child: preconditionOn(result.obj), err: dropped}, s.View.Len)
	}
	return result.obj, dropped
}

// checkPlace refuses a child that the garbage collector would delete, or that nothing would watch.
func (s *Set) checkPlace(call *write.Call, owner owner, want api.Object) error {
	switch ref, namespace := metav1.GetControllerOfNoCopy(want), call.Key.Namespace; {
	case !owner.mayOwn(namespace):
		return api.Misusef("a child of %s must be in its namespace, %s, or the garbage collector cannot find the owner", owner.GetName(), owner.GetNamespace())
	case s.Namespaces != nil && call.Resource.Namespaced && !s.Namespaces.Has(namespace):
		return api.Misusef("WithNamespaces leaves out the namespace %s, so a child there would never be watched or pruned", namespace)
	case ref != nil && idOf(ref) != owner.id:
		return api.Misusef("the wanted object names another controller, %s %s", ref.Kind, ref.Name)
	}
	return nil
}

func (s *Set) newChild(ctx context.Context, call *write.Call, owner owner, want api.Object) (c *child, err error) {
	call.Options.Manager = s.Manager
	c = &child{Call: call, set: s, schema: mergepatch.SchemaOf(s.Type.Go), owner: owner, isShadow: call.IsShadow(ctx)}
	c.isFake = call.Caches.Known(call.Type, call.Resource, call.Key).Unversioned
	c.ownerKind, err = call.KindOf(owner.Object)
	if err != nil {
		return nil, err
	}
	return c, c.setWanted(want)
}

// ensure starts from the cached object, or nil. Every write is conditional on the very state that it was
// decided on, so a lagging cache can cost a read but can never seize an object. The result is nil if the
// child is not to be made.
func (c *child) ensure(ctx context.Context, stored api.Object) (*state, error) {
	for rereads := 0; ; rereads++ {
		result, err := c.converge(ctx, stored)
		isStale := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || stored != nil && apierrors.IsNotFound(err)
		if !isStale || errors.Is(err, errOwnerGone) || errors.Is(err, errUnseen) || rereads == write.MaxRereads {
			return result, err
		}
		stored, err = c.Refresh(ctx)
		if err != nil {
			return nil, err
		}
	}
}

// converge decides what to do about the object that has the child's name, which is nil if there is none.
func (c *child) converge(ctx context.Context, stored api.Object) (s *state, err error) {
	isOwn := stored != nil && c.owner.controls(stored)
	switch {
	case !isOwn && c.owner.GetDeletionTimestamp() != nil:
		return nil, nil
	case stored == nil && !c.hasSeen(ctx, nil):
		return nil, c.refuseUnseen()
	case stored == nil:
		return c.create(ctx)
	case !isOwn:
		if err := c.mayAdopt(ctx, stored); err != nil {
			return nil, err
		}
	}

	s, err = c.examine(stored)
	if err != nil || isOwn && (s.isCurrent || c.owner.isOrphaning()) {
		return s, err
	}
	isSeen := c.hasSeen(ctx, stored)
	s, err = c.adopt(ctx, s, !isSeen)
	switch {
	case err != nil:
		return nil, err
	case !isSeen:
		return nil, c.refuseUnseen()
	case c.Options.Recreate != nil && stored.GetDeletionTimestamp() != nil:
		c.expectCreate(s.doc)
		return nil, c.awaitDeletion()
	}
	repaired, err := c.repair(ctx, s)
	if c.Options.Recreate != nil && apierrors.IsInvalid(err) {
		return c.recreate(ctx, s, err)
	}
	return c.settle(ctx, repaired, err)
}

// settle takes the result of a create or a repair, and repairs it once more if it is not yet current. Only the
// server's reply shows by which keys a custom type's lists merge, and the record needs those keys.
func (c *child) settle(ctx context.Context, s *state, err error) (*state, error) {
	if err != nil || s.isCurrent || c.isShadow || c.isFake {
		return s, err
	}
	return c.repair(ctx, s)
}

// wrote takes the result of a write that set the wanted values.
func (c *child) wrote(stored api.Object, err error) (*state, error) {
	if err != nil {
		return nil, err
	}
	if c.reads != nil {
		c.see(sighting{written: api.Copy(stored)})
	}
	return c.examine(stored)
}

func preconditionOn(obj api.Object) write.Precondition {
	return write.Precondition{UID: obj.GetUID(), Version: obj.GetResourceVersion()}
}

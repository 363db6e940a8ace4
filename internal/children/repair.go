package children

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/write"
)

// repair applies the body to an object that exists. If the server refuses the sum of that and of
// what others have set, it takes out what is in the way, and applies once more.
//
// A shadow stores no step for the next to build on. So there, one patch stands for an apply that
// would follow another write.
func (c *child) repair(ctx context.Context, stored api.Object) (api.Object, error) {
	taken, err := c.takeOver(ctx, stored)
	if err != nil {
		return nil, err
	}
	var result api.Object
	if c.Caches.IgnoreWrites && taken != stored {
		result, err = c.imitateApply(ctx, taken)
	} else {
		result, err = c.apply(ctx, preconditionOn(taken))
	}
	if !apierrors.IsInvalid(err) {
		return result, err
	}
	result, err = c.makeRoom(ctx, taken, err)
	if err != nil || c.Caches.IgnoreWrites {
		return result, err
	}
	taken, err = c.takeOver(ctx, result)
	if err != nil {
		return nil, err
	}
	return c.apply(ctx, preconditionOn(taken))
}

// imitateApply makes the change that an apply would, if the server had stored's managedFields.
func (c *child) imitateApply(ctx context.Context, stored api.Object) (api.Object, error) {
	o, err := c.readOverlay(ctx, stored, nil)
	if err != nil {
		return nil, err
	}
	return o.send(ctx, nil)
}

// makeRoom sets all of the body, and removes what is in its way, in one patch. So if the body is
// itself at fault, nothing of anyone's is lost, and the error is still the refusal.
func (c *child) makeRoom(ctx context.Context, stored api.Object, refusal error) (api.Object, error) {
	o, err := c.readOverlay(ctx, stored, api.RefusedFields(refusal))
	if err != nil {
		return nil, err
	}
	named, all := o.Suspects()
	for _, suspects := range slices.CompactFunc([][]string{named, all}, slices.Equal) {
		if len(suspects) == 0 {
			continue
		}
		obstacles, err := o.findObstacles(ctx, suspects)
		if err == nil {
			return o.send(ctx, obstacles)
		}
		if !apierrors.IsInvalid(err) {
			return nil, err
		}
	}
	return nil, refusal
}

// An overlay is the child's body laid over one version of the object, to be sent as a merge patch.
type overlay struct {
	Overlay
	call   write.Call
	stored api.Object
}

func (c *child) readOverlay(ctx context.Context, stored api.Object, refused []string) (overlay, error) {
	live, err := c.ReadDocument(ctx, preconditionOn(stored))
	o := overlay{call: *c.Call, stored: stored}
	o.call.Options.Manager = c.repairManager()
	o.Overlay = Overlay{Schema: mergepatch.SchemaOf(c.Type.Go), Stored: live, Wanted: c.body, Refused: refused}
	for _, e := range stored.GetManagedFields() {
		if c.isApplied(e) {
			o.Owners.Applier = fieldsOf(e)
		} else {
			o.Owners.Others = append(o.Owners.Others, fieldsOf(e))
		}
	}
	return o, err
}

func (o overlay) send(ctx context.Context, without []string) (api.Object, error) {
	patch := mergepatch.Edit{Before: o.Stored, After: o.Result(without)}.Patch().Merge
	return o.call.PatchObject(ctx, types.MergePatchType, patch, preconditionOn(o.stored))
}

// findObstacles returns the suspects that the server will not have beside the body. It makes a dry
// run without any of them, whose refusal is the error, and then one with each put back.
func (o overlay) findObstacles(ctx context.Context, suspects []string) ([]string, error) {
	o.call.Options.DryRun = true
	if _, err := o.send(ctx, suspects); err != nil {
		return nil, err
	}
	obstacles := suspects
	for _, suspect := range suspects {
		fewer := slices.DeleteFunc(slices.Clone(obstacles), func(path string) bool { return path == suspect })
		_, err := o.send(ctx, fewer)
		if err == nil {
			obstacles = fewer
		} else if !apierrors.IsInvalid(err) {
			return nil, err
		}
	}
	return obstacles, nil
}

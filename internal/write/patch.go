package write

import (
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
)

// Patch sends the caller's patch for obj.
func (c *Call) Patch(ctx context.Context, obj api.Object, pt types.PatchType, data []byte) (api.Object, error) {
	parsed, err := parsePatch(pt, data)
	if err != nil {
		return nil, err
	}
	return c.patchAndCheck(ctx, obj, parsed)
}

// patchAndCheck sends a patch that the caller has built, and returns an error if the server drops what it sets.
func (c *Call) patchAndCheck(ctx context.Context, obj api.Object, p patch) (api.Object, error) {
	if err := c.refuseIfAllDropped(ctx, p.members()); err != nil {
		return nil, err
	}
	stored, err := c.patch(ctx, obj, p)
	if err == nil {
		err = c.checkOwnSide(ctx, mergepatch.Edit{After: p.values()}, nil, stored)
	}
	return stored, err
}

// PatchObject sends a merge patch or an apply, which succeeds only if the object has both the UID and the
// version of the precondition.
func (c *Call) PatchObject(ctx context.Context, pt types.PatchType, object mergepatch.Document, on Precondition) (api.Object, error) {
	p := patch{typ: pt, object: object}.withPrecondition(on)
	// A version alone would not keep an apply from creating an object that has been deleted.
	return c.patch(ctx, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: on.UID}}, p)
}

// patch sends p with the preconditions of a write to obj.
func (c *Call) patch(ctx context.Context, obj api.Object, p patch) (api.Object, error) {
	want, err := c.preconditionFor(ctx, obj)
	if err != nil {
		return nil, err
	}
	send := func(version string) (api.Object, error) {
		body, err := p.withPrecondition(Precondition{UID: want.UID, Version: version}).payload()
		if err != nil {
			return nil, err
		}
		if reflect.TypeOf(obj) == c.Type.Go {
			body.argument = obj
		}
		return c.sendForObject(ctx, body)
	}
	if want.UID != "" && want.Version == "" && p.version() == "" && c.ignoresUID() {
		return c.sendToUID(ctx, want.UID, obj.GetResourceVersion(), send)
	}
	return send(want.Version)
}

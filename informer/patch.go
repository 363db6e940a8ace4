package informer

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
)

// Patch sends a patch for this very object: if obj has a UID, another that has since taken
// its name is a conflict. It is not conditional on the version, unless the patch itself or
// IfUnchanged says so. Build the patch with a JSON encoder, never by joining strings.
//
// A custom resource's status ignores the UID, so there Patch names the newest version that
// it knows of, and reads the object if that is out of date.
func (w *Writer[T]) Patch(ctx context.Context, obj T, pt types.PatchType, patch []byte, opts ...WriteOption) (T, error) {
	v := patching
	if pt == types.ApplyPatchType {
		v = applying
	}
	return w.write(ctx, v, obj, opts, func(c *call) (api.Object, error) {
		parsed, err := parsePatch(pt, patch)
		if err != nil {
			return nil, err
		}
		return c.patch(ctx, obj, parsed)
	})
}

// patch sends p with the preconditions of a write to obj.
func (c *call) patch(ctx context.Context, obj metav1.Object, p patch) (api.Object, error) {
	want, err := c.preconditionFor(ctx, obj)
	if err != nil {
		return nil, err
	}
	send := func(version string) (api.Object, error) {
		body, err := p.withPrecondition(precondition{uid: want.uid, version: version}).payload()
		if err != nil {
			return nil, err
		}
		return c.send(ctx, body)
	}
	if want.uid != "" && want.version == "" && p.version() == "" && c.ignoresUID() {
		return c.sendToUID(ctx, want.uid, obj.GetResourceVersion(), send)
	}
	return send(want.version)
}

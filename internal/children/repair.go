package children

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/write"
)

// repair gives an existing child the wanted values. That is usually one apply. But an apply removes only what our
// entry in managedFields alone has, and only adds to what others have set. Where that is not enough, one patch
// first makes the whole change, so that Pods roll once, and the apply then only takes ownership of the fields.
func (c *child) repair(ctx context.Context, s *state) (*state, error) {
	var stored api.Object
	var err error
	usesPatch := c.isFake || s.needsPatch || !mergepatch.Equal(c.target(s, s.doc, nil), c.overlayOn(s, s.doc).applied())
	if usesPatch {
		stored, err = c.patch(ctx, s)
	} else {
		stored, err = c.applyTo(ctx, s)
	}
	if apierrors.IsInvalid(err) {
		stored, err = c.makeRoom(ctx, s, err)
		usesPatch = true
	}
	s, err = c.wrote(stored, err)
	if err != nil || !usesPatch || c.isShadow || c.isFake {
		return s, err
	}
	return c.wrote(c.applyTo(ctx, s))
}

// target returns what the child should become, less the given suspects. stored is the child's JSON.
func (c *child) target(s *state, stored mergepatch.Document, without []string) mergepatch.Document {
	return c.withFreshDefaults(s, stored, c.overlayOn(s, stored).result(without))
}

func (c *child) overlayOn(s *state, stored mergepatch.Document) overlay {
	return overlay{schema: c.schema, stored: stored, wanted: s.body, owners: s.owners}
}

// named returns a body as a whole object.
func (c *child) named(body mergepatch.Document) mergepatch.Document {
	object := withValue(body, c.Key.Name, "metadata", "name")
	object["apiVersion"], object["kind"] = c.Resource.GroupVersionKind().ToAPIVersionAndKind()
	return object
}

// apply sends a body. The server refuses a field that it does not know even if the field is empty. Nothing is lost
// with such a field, so the body is then sent without it.
func (c *child) apply(ctx context.Context, body mergepatch.Document, on write.Precondition) (api.Object, error) {
	forced := *c.Call
	forced.Options.Force = true
	stored, err := forced.PatchObject(ctx, types.ApplyPatchType, c.named(body), on)
	if api.IsAnswer(err) {
		known := withoutUndeclared(c.schema, "", body, patternOf(err.Error())).(mergepatch.Document)
		if !mergepatch.Equal(known, body) {
			return c.apply(ctx, known, on)
		}
	}
	if api.IsAnswer(err) && (strings.Contains(err.Error(), "too large") || strings.Contains(err.Error(), "larger than max")) {
		err = fmt.Errorf("a child must fit beside its managedFields, which repeat the name of each field and key that it sets: %w", err)
	}
	return stored, err
}

// withoutUndeclared returns a copy of a value, less the empty lists and maps that a refusal calls undeclared. Neither
// the value's path nor the paths in the refusal have indexes.
func withoutUndeclared(s *mergepatch.Schema, path string, v any, refusal string) any {
	switch v := v.(type) {
	case mergepatch.Document:
		result := mergepatch.Document{}
		for name, value := range v {
			f, place := s.Member(name), path+"."+name
			if !isHollow(value) || f.IsPointerStruct() || !strings.Contains(refusal, " "+place+": field not declared in schema") {
				result[name] = withoutUndeclared(f.Schema, place, value, refusal)
			}
		}
		return result
	case []any:
		result := make([]any, len(v))
		for i, item := range v {
			result[i] = withoutUndeclared(s.Item(), path+"[]", item, refusal)
		}
		return result
	}
	return v
}

// applyTo applies the body to an existing child. The server fails every apply to an object whose managedFields name
// a version that its CRD has since dropped. Such entries are given our version, and the apply is sent again.
func (c *child) applyTo(ctx context.Context, s *state) (api.Object, error) {
	stored, err := c.apply(ctx, s.body, preconditionOn(s.obj))
	version, entries := c.Resource.GroupVersion.String(), slices.Clone(s.obj.GetManagedFields())
	if !apierrors.IsInternalError(err) || !slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.APIVersion != version }) {
		return stored, err
	}
	if c.isShadow {
		return c.patch(ctx, s)
	}
	for i := range entries {
		entries[i].APIVersion = version
	}
	stored, err = c.patchMetadata(ctx, s.obj, metav1.ObjectMeta{ManagedFields: entries})
	if err != nil {
		return nil, err
	}
	return c.apply(ctx, s.body, preconditionOn(stored))
}

// patchMetadata sets the given metadata on one version of the child.
func (c *child) patchMetadata(ctx context.Context, obj api.Object, metadata metav1.ObjectMeta) (api.Object, error) {
	members, err := mergepatch.Encode(metadata)
	if err != nil {
		return nil, err
	}
	return c.PatchObject(ctx, types.MergePatchType, mergepatch.Document{"metadata": members}, preconditionOn(obj))
}

// dryRun returns a copy of the child's Call whose writes store nothing.
func (c *child) dryRun() *write.Call {
	call := *c.Call
	call.Options.DryRun = true
	return &call
}

// patch makes the child its target. A merge patch replaces lists whole, so it starts from the server's JSON, which
// has the fields that the Go type lacks.
func (c *child) patch(ctx context.Context, s *state) (api.Object, error) {
	live, err := c.ReadDocument(ctx, preconditionOn(s.obj))
	if err != nil {
		return nil, err
	}
	return c.patchWithout(ctx, c.Call, s, live, nil)
}

func (c *child) patchWithout(ctx context.Context, call *write.Call, s *state, live mergepatch.Document, suspects []string) (api.Object, error) {
	patch := mergepatch.Edit{Before: live, After: c.target(s, live, suspects)}.Patch().Merge
	return call.PatchObject(ctx, types.MergePatchType, patch, preconditionOn(s.obj))
}

// makeRoom is for a change that the server has refused, perhaps because of what others have set. It makes the change,
// and removes what is in its way, in one patch. So if the wanted object is itself at fault, nothing of anyone's is
// lost, and the error is still the refusal.
func (c *child) makeRoom(ctx context.Context, s *state, refusal error) (api.Object, error) {
	live, err := c.ReadDocument(ctx, preconditionOn(s.obj))
	if err != nil {
		return nil, err
	}
	named, all := c.overlayOn(s, live).suspects(api.RefusedFields(refusal))
	for _, suspects := range slices.CompactFunc([][]string{named, all}, slices.Equal) {
		if len(suspects) == 0 {
			continue
		}
		obstacles, err := c.findObstacles(ctx, s, live, suspects)
		if err == nil {
			return c.patchWithout(ctx, c.Call, s, live, obstacles)
		}
		if !apierrors.IsInvalid(err) {
			return nil, err
		}
	}
	return nil, refusal
}

// findObstacles returns the suspects that the server will not have beside the body. It makes a dry run without any
// suspect, whose refusal is the error, and then a dry run with each suspect put back.
func (c *child) findObstacles(ctx context.Context, s *state, live mergepatch.Document, suspects []string) ([]string, error) {
	if _, err := c.patchWithout(ctx, c.dryRun(), s, live, suspects); err != nil {
		return nil, err
	}
	obstacles := suspects
	for _, suspect := range suspects {
		fewer := slices.DeleteFunc(slices.Clone(obstacles), func(path string) bool { return path == suspect })
		_, err := c.patchWithout(ctx, c.dryRun(), s, live, fewer)
		if err == nil {
			obstacles = fewer
		} else if !apierrors.IsInvalid(err) {
			return nil, err
		}
	}
	return obstacles, nil
}

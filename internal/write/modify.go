package write

import (
	"context"
	"errors"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/flat"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/store"
)

// Modify calls change on a copy of the object, and patches the difference.
func (c *Call) Modify(ctx context.Context, obj api.Object, change func(api.Object)) (api.Object, error) {
	m := modification{call: c, argument: obj, change: change}
	if c.Options.OnLatest {
		return m.runOnLatest(ctx, obj)
	}
	return m.run(ctx, obj)
}

// A modification is one call of Modify.
type modification struct {
	call     *Call
	argument api.Object
	change   func(api.Object)
}

func (m modification) run(ctx context.Context, obj api.Object) (api.Object, error) {
	if _, err := m.call.preconditionFor(ctx, obj); err != nil {
		return nil, err
	}
	if b, ok := m.call.ownBaseline(ctx, obj); ok {
		result, _, err := m.attempt(ctx, b)
		return result, err
	}
	b, err := m.call.baselineOf(ctx, obj)
	if err != nil {
		return nil, err
	}
	result, sent, err := m.attempt(ctx, b)
	if err == nil && !sent {
		err = m.checkOverwritten(ctx, obj)
	}
	return result, err
}

func (m modification) runOnLatest(ctx context.Context, obj api.Object) (result api.Object, err error) {
	c := m.call
	b, isNewer := c.newerBaseline(obj)
	switch {
	case isNewer && !c.hasOverwritten(b.obj):
	case c.hasOverwritten(obj) || obj.GetResourceVersion() == "":
		b, err = c.readLive(ctx, Precondition{UID: obj.GetUID()})
	default:
		b, err = c.baselineOf(ctx, obj)
	}
	for rereads := 0; ; rereads++ {
		if err == nil {
			result, _, err = m.attempt(ctx, b)
		}
		if !apierrors.IsConflict(err) || errors.Is(err, ErrReplaced) || rereads == MaxRereads {
			return result, err
		}
		b, err = c.readLive(ctx, Precondition{UID: obj.GetUID()})
	}
}

// hasOverwritten reports whether the Client has written a later version of obj.
func (c *Call) hasOverwritten(obj api.Object) bool {
	written := c.known().Written
	return written.UID != "" && written.UID == obj.GetUID() && store.After(written.ResourceVersion, obj.GetResourceVersion())
}

var errOverwritten = errors.New("this client has since written the object, and the change is not in that version: pass the object that the last write returned")

// checkOverwritten is called when the user's function changes nothing in obj. If this client has written a
// newer version, and the function would change that version, the result is a conflict.
func (m modification) checkOverwritten(ctx context.Context, obj api.Object) (err error) {
	c := m.call
	if !c.hasOverwritten(obj) {
		return nil
	}
	b, isNewer := c.newerBaseline(obj)
	if !isNewer || c.hasOverwritten(b.obj) {
		b, err = c.readLive(ctx, Precondition{UID: obj.GetUID()})
	}
	if err != nil {
		return err
	}
	_, edit, err := m.edit(&b)
	if err == nil && len(edit.Changed()) > 0 {
		return c.Conflict(errOverwritten)
	}
	return err
}

// attempt changes a baseline, and sends the difference if there is any.
func (m modification) attempt(ctx context.Context, b baseline) (result api.Object, sent bool, err error) {
	c := m.call
	changed, edit, err := m.edit(&b)
	if err != nil || len(edit.Changed()) == 0 {
		return changed, false, err
	}
	if err := c.refuseIfAnyDropped(ctx, edit.Changed()); err != nil {
		return nil, false, err
	}
	p, base, err := m.patchFor(ctx, b, edit)
	if err != nil {
		return nil, false, err
	}
	result, err = c.patch(ctx, base, p)
	if err == nil {
		err = c.checkKept(ctx, edit, changed, result)
	}
	return result, true, err
}

var errArgumentEdited = api.Misusef("the function changed the object that was passed to Modify, which is never sent: change the function's own argument instead")

// edit calls the user's function on a copy of the baseline. Most calls change nothing, so it makes JSON only
// if the function has changed the copy.
func (m modification) edit(b *baseline) (changed api.Object, edit mergepatch.Edit, err error) {
	c, version := m.call, b.obj.GetResourceVersion()
	changed = b.obj
	if !b.disposable {
		if changed, err = c.Type.Copy(b.obj); err != nil {
			return nil, edit, err
		}
	}
	var copyIsSame, copyIsKnown bool
	argumentIsSame, argumentIsKnown := isSameAfter(m.argument, hasSameJSON, func() {
		copyIsSame, copyIsKnown = isSameAfter(changed, hasSameBytes, func() { m.change(changed) })
	})
	edit = mergepatch.Edit{Schema: c.schema(), StoreZeros: c.Type.Form == api.Custom && version != ""}
	addsStatus := edit.StoreZeros && b.lacksStatus && c.Options.Subresource == "status"
	switch {
	case argumentIsKnown && !argumentIsSame:
		return nil, edit, errArgumentEdited
	case copyIsKnown && copyIsSame && !addsStatus:
		return changed, edit, nil
	case b.disposable:
		b.obj, _ = b.held.Body.Read() // It has been read once, so it can be.
	}
	if api.KeyOf(changed) != api.KeyOf(b.obj) {
		return nil, edit, api.Misusef("the name and namespace cannot be changed")
	}

	changed.SetResourceVersion(version)
	if addsStatus || !reflect.DeepEqual(b.obj.GetManagedFields(), changed.GetManagedFields()) {
		edit.Before, edit.After, err = encodeBoth(b.obj, changed)
	} else {
		edit.Before, edit.After, err = encodeDiffering(b.obj, changed)
	}
	if err == nil && addsStatus {
		err = addStatus(edit, changed)
	}
	return changed, edit, err
}

// isSameAfter packs obj, calls f, and then asks isSame whether obj still matches the packed bytes. known is
// false if obj holds a value that cannot be packed, such as a function. f is called in either case.
func isSameAfter(obj api.Object, isSame func(packed []byte, obj api.Object) bool, f func()) (same, known bool) {
	known = flat.With(obj, func(before []byte) {
		f()
		same = isSame(before, obj)
	})
	if !known {
		f()
	}
	return same, known
}

func hasSameBytes(packed []byte, obj api.Object) bool { return flat.Matches(packed, obj) }

// hasSameJSON overlooks private fields, which a mere read can change, as Quantity.String does.
func hasSameJSON(packed []byte, obj api.Object) bool {
	if hasSameBytes(packed, obj) {
		return true
	}
	before := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(api.Object)
	flat.Unpack(string(packed), before)
	return mergepatch.Equal(ContentOf(before), ContentOf(obj))
}

// addStatus makes the whole status part of an edit, if the Go value shows no sign of a status. A Go value
// cannot tell an absent status from a status of zeros.
func addStatus(edit mergepatch.Edit, changed api.Object) error {
	status, err := mergepatch.EncodeStruct(changed, "status")
	if status != nil && mergepatch.IsEmpty(edit.Before["status"]) {
		delete(edit.Before, "status")
		edit.After["status"] = status
	}
	return err
}

// patchFor returns the patch for an edit, and the object on whose version the patch is conditional. If the
// patch could overwrite stored fields that the baseline does not show, patchFor first reads the server's
// object and carries those fields into the edit.
func (m modification) patchFor(ctx context.Context, b baseline, edit mergepatch.Edit) (_ patch, base api.Object, err error) {
	c, base := m.call, b.obj
	holdsAll := c.Type.Form == api.Dynamic && edit.Patch().Operations == nil
	if !holdsAll && edit.MayLoseFields() && !c.isComplete(b.held) || b.given && edit.RepeatsZeros() {
		if b.stored == nil {
			b, err = c.readLive(ctx, Precondition{UID: b.obj.GetUID(), Version: b.obj.GetResourceVersion()})
			if err != nil {
				return patch{}, nil, err
			}
		}
		view, err := encode(b.obj)
		if err != nil {
			return patch{}, nil, err
		}
		edit, err = edit.Onto(b.stored, view)
		if err != nil {
			return patch{}, nil, err
		}
	}
	p := edit.Patch()
	if p.Operations != nil {
		// The operations replace whole members, so they must not be applied to a later version than was read.
		return patch{typ: types.JSONPatchType, operations: p.Operations}, b.obj, nil
	}
	return patch{typ: types.MergePatchType, object: p.Merge}, base, nil
}

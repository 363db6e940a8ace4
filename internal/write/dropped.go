package write

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
)

// A server drops some edits and still answers 200. Where a resource has a status subresource, it takes the
// status only from a write to that subresource, and takes little else from such a write. It also drops a
// field that is behind a closed feature gate, and puts a CRD's default in place of an omitted false. This
// file makes each of these an error.

// isAcross reports whether a status subresource would put a top-level member on the other side from the Call's write.
func (c *Call) isAcross(name string) bool {
	return c.Options.Subresource == "" && name == "status" || c.Options.Subresource == "status" && name != "status"
}

// willDrop reports whether discovery says that the server will not take a top-level member from the Call's
// write. Each built-in type takes a different part of the metadata along with its status.
func (c *Call) willDrop(name string) bool {
	if c.Options.Subresource == "" {
		return c.isAcross(name) && c.Resource.HasSubresource("status")
	}
	return c.isAcross(name) && (name != "metadata" || !c.Resource.IsBuiltIn())
}

// remedy says how to write a member that is across the status subresource.
func (c *Call) remedy() string {
	if c.Options.Subresource == "" {
		return `use ModifyStatus, or the option Subresource("status"), for that`
	}
	return "use Modify for that"
}

// refuseIfAnyDropped returns an error if the server would drop the change to one of the top-level members.
func (c *Call) refuseIfAnyDropped(ctx context.Context, members []string) error {
	if i := slices.IndexFunc(members, c.willDrop); i >= 0 && c.stillHasStatus(ctx) {
		return api.Misusef("the server would drop the change to the %s: %s", members[i], c.remedy())
	}
	return nil
}

// refuseIfAllDropped returns an error if the server would drop the changes to all of the top-level members.
// It is for verbs whose callers often send a whole object, and expect the server to take only a part.
func (c *Call) refuseIfAllDropped(ctx context.Context, members []string) error {
	if slices.ContainsFunc(members, func(name string) bool { return !c.willDrop(name) }) {
		return nil
	}
	return c.refuseIfAnyDropped(ctx, members)
}

// stillHasStatus reports whether the resource has a status subresource. Unless the Call writes to it, it reads
// discovery again for a CRD, which can gain and lose the subresource. If that read fails, the earlier answer stands.
func (c *Call) stillHasStatus(ctx context.Context) bool {
	if c.Options.Subresource == "status" {
		return true
	}
	if c.Resource.IsBuiltIn() {
		return c.Resource.HasSubresource("status")
	}
	now, err := c.Conn.Rediscover(ctx, c.Target)
	if err != nil {
		now = c.Resource
	}
	return now.HasSubresource("status")
}

// checkOwnSide is checkKept for the verbs whose callers often send one object to both sides of the status
// subresource. It ignores the members on the other side.
func (c *Call) checkOwnSide(ctx context.Context, edit mergepatch.Edit, edited, reply api.Object) error {
	if c.Options.Subresource != "" && c.Options.Subresource != "status" || (api.Route{Target: c.Target}).StoresNothing() {
		return nil // The request or the reply may be something other than the stored object.
	}
	isIgnored := func(name string, _ any) bool {
		return c.isAcross(name) && c.Resource.HasSubresource("status") || c.Type.Form == api.Metadata && name != "metadata"
	}
	edit.Before, edit.After = maps.Clone(edit.Before), maps.Clone(edit.After)
	maps.DeleteFunc(edit.Before, isIgnored)
	maps.DeleteFunc(edit.After, isIgnored)
	return c.checkKept(ctx, edit, edited, reply)
}

// checkKept returns an error if the reply to a write shows that the server did not store an edit. edited is the
// object after the edit, or nil. It saves looking into the members that have come back as they were sent.
func (c *Call) checkKept(ctx context.Context, edit mergepatch.Edit, edited, reply api.Object) error {
	before, after := Authored(edit.Before), Authored(edit.After)
	doubtful := slices.DeleteFunc(mergepatch.ChangedMembers(before, after), sameAuthored(edited, reply).Has)
	if len(doubtful) == 0 {
		return nil
	}
	stored, err := encodeWithout(reply, func(name string) bool { return !slices.Contains(doubtful, name) })
	if err != nil {
		return err
	}
	across := slices.DeleteFunc(slices.Clone(doubtful), func(name string) bool { return !c.isAcross(name) })
	ignored := mergepatch.Edit{Before: only(before, across...), After: only(after, across...)}.Ignored(only(stored, across...))
	if len(ignored) > 0 && c.stillHasStatus(ctx) {
		return fmt.Errorf("the %s was written, but the server dropped the change to %s: %s", cmp.Or(c.Options.Subresource, "object"), listOf(ignored), c.remedy())
	}
	return c.CheckStored(only(before, doubtful...), only(after, doubtful...), stored)
}

// CheckStored returns an error if the stored object lacks a value that a write newly set, or has true where
// the write set false. The write went from before to after. With AllowUnknown it returns nil.
func (c *Call) CheckStored(before, after, stored mergepatch.Document) error {
	if c.Options.AllowUnknown {
		return nil
	}
	after = Authored(after)
	if c.Resource.IsSecrets() {
		delete(after, "stringData") // The server moves it into data.
	}
	missing, flipped := mergepatch.Edit{Schema: c.schema(), Before: Authored(before), After: after}.Dropped(stored)
	switch {
	case len(missing) > 0:
		return fmt.Errorf("the object was written, but the server dropped %s, as it does behind a closed feature gate: "+
			"stop setting that, or pass AllowUnknown", listOf(missing))
	case len(flipped) > 0:
		return fmt.Errorf("the object was written, but the server stored true for the false in %s: a bool that is tagged omitempty "+
			"is never sent as false, so make that field a pointer, or pass AllowUnknown", listOf(flipped))
	}
	return nil
}

// Authored returns the part of an object that a writer chooses: all but its kind, its name and the metadata
// that the server keeps for itself.
func Authored(object mergepatch.Document) mergepatch.Document {
	object = maps.Clone(object)
	delete(object, "apiVersion")
	delete(object, "kind")
	if metadata, ok := object["metadata"].(mergepatch.Document); ok {
		object["metadata"] = only(metadata, "labels", "annotations", "finalizers", "ownerReferences")
	}
	return object
}

// only returns the members of an object that have the names.
func only(object mergepatch.Document, names ...string) mergepatch.Document {
	members := mergepatch.Document{}
	for _, name := range names {
		if value, ok := object[name]; ok {
			members[name] = value
		}
	}
	return members
}

// listOf joins paths for a message, and names at most five of them.
func listOf(paths []string) string {
	const most = 5
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}

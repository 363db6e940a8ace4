package write

import (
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

// dropped returns those of the top-level members that the server would not take from the Call's write.
func (c *Call) dropped(ctx context.Context, members []string) []string {
	return slices.DeleteFunc(slices.Clone(members), func(name string) bool {
		switch c.Options.Subresource {
		case "":
			return name != "status" || !c.Resource.HasSubresource("status") || !c.stillHasStatus(ctx)
		case "status":
			return name == "status" || name == "metadata" && c.Resource.IsBuiltIn()
		}
		return true
	})
}

// refuseIfAnyDropped returns an error if the server would drop the change to one of the top-level members.
func (c *Call) refuseIfAnyDropped(ctx context.Context, members []string) error {
	dropped := c.dropped(ctx, members)
	if len(dropped) == 0 {
		return nil
	}
	remedy := "use ModifyStatus, or the option Subresource(\"status\"), for that"
	if c.Options.Subresource != "" {
		remedy = "use Modify for that"
	}
	return api.Misusef("the server would drop the change to the %s: %s", dropped[0], remedy)
}

// refuseIfAllDropped returns an error if the server would drop the changes to all of the top-level members.
// It is for verbs whose callers often send a whole object, and expect the server to take only a part.
func (c *Call) refuseIfAllDropped(ctx context.Context, members []string) error {
	if c.Options.Subresource == "" && len(members) > 1 || len(c.dropped(ctx, members)) < len(members) {
		return nil
	}
	return c.refuseIfAnyDropped(ctx, members)
}

// stillHasStatus reports whether the resource has a status subresource. It reads discovery again for a
// CRD, which can gain and lose the subresource. If that read fails, the earlier answer stands.
func (c *Call) stillHasStatus(ctx context.Context) bool {
	if c.Resource.IsBuiltIn() {
		return c.Resource.HasSubresource("status")
	}
	now, err := c.Conn.Rediscover(ctx, c.Target)
	if err != nil {
		now = c.Resource
	}
	return now.HasSubresource("status")
}

// checkKept returns an error if the reply to a write shows that the server did not store an edit.
func (c *Call) checkKept(ctx context.Context, edit mergepatch.Edit, reply api.Object) error {
	stored, err := c.encode(reply)
	if err != nil {
		return err
	}
	// Two kinds of dropped edit cannot be foreseen. A write to the object loses its status if the CRD has just
	// gained the subresource. A write to the status loses some metadata, and each built-in type loses different
	// parts.
	doubtful := map[string]string{"": "status", "status": "metadata"}[c.Options.Subresource]
	ignored := mergepatch.Edit{Before: only(edit.Before, doubtful), After: only(edit.After, doubtful)}.Ignored(stored)
	switch {
	case len(ignored) == 0:
	case doubtful == "metadata":
		return fmt.Errorf("the status was written, but the server dropped the change to %s: use Modify for that", listOf(ignored))
	case c.stillHasStatus(ctx):
		return fmt.Errorf("the object was written, but the server dropped the change to %s: use ModifyStatus for that", listOf(ignored))
	}
	return c.CheckStored(edit.Before, edit.After, stored)
}

// CheckStored returns an error if the stored object lacks a value that a write newly set, or has true where
// the write set false. The write went from before to after. With AllowUnknown it returns nil.
func (c *Call) CheckStored(before, after, stored mergepatch.Document) error {
	if c.Options.AllowUnknown {
		return nil
	}
	after = authored(after)
	if c.Resource.IsSecrets() {
		delete(after, "stringData") // The server moves it into data.
	}
	missing, flipped := mergepatch.Edit{Schema: c.schema(), Before: authored(before), After: after}.Dropped(stored)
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

// authored returns the part of an object that a writer chooses: all but its kind, its name and the metadata
// that the server keeps for itself.
func authored(object mergepatch.Document) mergepatch.Document {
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

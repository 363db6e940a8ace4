package write

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
)

// Where a resource has a status subresource, the server takes the status only from a write to
// that, and little else. It drops the rest and answers 200. This file makes that an error.

var errStatusChanged = api.Misusef("the server would drop the change to the status: use ModifyStatus for that")

// refuseDropped is called before an edit is sent.
func (c *Call) refuseDropped(ctx context.Context, edit mergepatch.Edit) error {
	changed := edit.Changed()
	switch c.Options.Subresource {
	case "":
		if slices.Contains(changed, "status") && c.Resource.HasSubresource("status") && c.stillHasStatus(ctx) {
			return errStatusChanged
		}
	case "status":
		for _, name := range changed {
			if name != "status" && (name != "metadata" || !c.Resource.IsBuiltIn()) {
				return api.Misusef("the server would drop the change to the %s: use Modify for that", name)
			}
		}
	}
	return nil
}

// stillHasStatus reads discovery again, since a CRD can gain and lose the subresource. If that
// fails, what was known stands.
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

// checkKept judges by the reply what could not be known before. Each built-in type keeps other
// metadata from a write to its status.
func (c *Call) checkKept(ctx context.Context, edit mergepatch.Edit, reply api.Object) error {
	doubtful := map[string]string{"": "status", "status": "metadata"}[c.Options.Subresource]
	if !slices.Contains(edit.Changed(), doubtful) {
		return nil
	}
	stored, err := c.encode(reply)
	if err != nil {
		return err
	}
	ignored := slices.DeleteFunc(edit.Ignored(stored), func(path string) bool { return !strings.HasPrefix(path, doubtful) })
	switch {
	case len(ignored) == 0:
		return nil
	case doubtful == "metadata":
		return fmt.Errorf("the status was written, but the server dropped the change to %s: use Modify for that", strings.Join(ignored, ", "))
	case c.stillHasStatus(ctx):
		return fmt.Errorf("the object was written, but the server dropped the change to %s: use ModifyStatus for that", strings.Join(ignored, ", "))
	}
	return nil
}

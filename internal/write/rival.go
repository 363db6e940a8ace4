package write

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/run"
)

// A write that undoes another manager's change also takes that manager out of managedFields, and
// caches do not keep those. So a run that seems to be in a fight reads them before it writes.

// seekRival reads the object's managers, if the run that ctx belongs to asks for that.
func (c *Call) seekRival(ctx context.Context) {
	if record := run.From(ctx); record == nil || c.Key.Name == "" || !record.SeeksRival() {
		return
	}
	if live, err := c.Get(ctx); err == nil { // Otherwise the rival goes unnamed.
		c.managers = live.GetManagedFields()
	}
}

// rival returns the other manager that has lost fields to a write, or else one that wrote
// since this client last did. It returns "" unless seekRival has read the managers.
func (c *Call) rival(after []metav1.ManagedFieldsEntry) (name string) {
	if c.managers == nil {
		return ""
	}
	own := cmp.Or(c.Options.Manager, c.Conn.Manager)
	before, left := ownersOf(c.managers), ownersOf(after)
	var latest time.Time
	for _, e := range c.managers {
		if e.Manager != own && before[ownerOf(e)] != left[ownerOf(e)] {
			return e.Manager
		}
		if e.Time != nil && (e.Time.After(latest) || e.Time.Time.Equal(latest) && name == own) {
			name, latest = e.Manager, e.Time.Time
		}
	}
	if name == own {
		return ""
	}
	return name
}

// An owner identifies an entry of managedFields.
type owner struct {
	manager, subresource string
	operation            metav1.ManagedFieldsOperationType
}

func ownerOf(e metav1.ManagedFieldsEntry) owner {
	return owner{manager: e.Manager, subresource: e.Subresource, operation: e.Operation}
}

// ownersOf returns each owner's fields, as JSON.
func ownersOf(entries []metav1.ManagedFieldsEntry) map[owner]string {
	owners := map[owner]string{}
	for _, e := range entries {
		if e.FieldsV1 != nil {
			owners[ownerOf(e)] = e.FieldsV1.String()
		}
	}
	return owners
}

package write

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A write that undoes another manager's change also takes the changed fields out of that manager's
// entry in managedFields. Most caches do not keep the entries, so a run that seems to be in a fight
// reads them before each write.

// managersForRival returns the object's managedFields as the server has them, or nil.
func (c *Call) managersForRival(ctx context.Context) []metav1.ManagedFieldsEntry {
	live, err := c.Get(ctx)
	if err != nil {
		return nil // The rival goes unnamed.
	}
	return live.GetManagedFields()
}

// rival compares an object's managedFields from before and after a write. It returns the other manager
// that has lost fields to the write, or else the manager that wrote last if that is not this client.
func (c *Call) rival(managers, after []metav1.ManagedFieldsEntry) (name string) {
	own := cmp.Or(c.Options.Manager, c.Conn.Manager)
	before, left := ownersOf(managers), ownersOf(after)
	var latest time.Time
	for _, e := range managers {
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

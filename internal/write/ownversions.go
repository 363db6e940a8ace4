package write

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/store"
)

// A run remembers which version each of its writes was made on, and which version the write made. Modify
// follows these steps from the version of its argument, so that a run never conflicts with itself.

// A stepKey is a key in a run's locals. Its value is the version that the run made on top of base.
type stepKey struct {
	client *Client
	uid    types.UID
	base   string
}

func (c *Call) noteStep(record run.Record, base string, made run.Version) {
	if locals := record.Locals(); locals != nil && base != "" && made.UID != "" {
		locals.Store(stepKey{client: c.Client, uid: made.UID, base: base}, made.ResourceVersion)
	}
}

// ownBaseline returns the newest version of obj, if the current run has changed the object since obj was
// read and nobody else changed the object in between.
func (c *Call) ownBaseline(ctx context.Context, obj api.Object) (b baseline, ok bool) {
	version := c.OwnSuccessor(ctx, obj)
	if version == obj.GetResourceVersion() {
		return b, false
	}
	if b, ok := c.cachedBaseline(obj.GetUID(), version); ok {
		return b, true
	}
	b, err := c.readLive(ctx, Precondition{UID: obj.GetUID(), Version: version})
	return b, err == nil
}

// OwnSuccessor returns the newest version that the current run has made from obj with nobody else's change
// in between. It returns obj's own version if there is none.
func (c *Call) OwnSuccessor(ctx context.Context, obj api.Object) string {
	version, record := obj.GetResourceVersion(), run.From(ctx)
	if record == nil || !c.hasOverwritten(obj) {
		return version
	}
	for locals := record.Locals(); locals != nil; {
		next, _ := locals.Load(stepKey{client: c.Client, uid: obj.GetUID(), base: version})
		made, _ := next.(string)
		if !store.After(made, version) {
			break
		}
		version = made
	}
	return version
}

package write

import (
	"context"
	"fmt"
	"net/http"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/store"
)

// A baseline is the object that Modify or Update starts from, and what is known of how the
// server has stored it.
type baseline struct {
	obj    api.Object          // It may be the caller's or a cache's, so it is only read.
	stored mergepatch.Document // the server's whole object, if that has been read

	given       bool // obj is the caller's, and may have been edited since it was read.
	complete    bool // The server's has no field that the Go type lacks.
	lacksStatus bool // The server's has no status.
}

// baselineOf returns the cached object of obj's version, or else obj itself. If that may have
// been trimmed, or cannot tell whether it has a status, it reads the server's.
func (c *Call) baselineOf(ctx context.Context, obj api.Object) (baseline, error) {
	version, known := obj.GetResourceVersion(), c.known()
	for _, held := range known.Held {
		if known.Versioned && held.Version == version && held.UID == obj.GetUID() {
			b := c.baselineFrom(held)
			if managers := obj.GetManagedFields(); len(managers) > 0 && len(b.obj.GetManagedFields()) == 0 {
				b.obj = api.Copy(b.obj) // It is from an informer that drops them.
				b.obj.SetManagedFields(managers)
			}
			return b, nil
		}
	}
	if known.Trimmed || c.mayLackStatus(obj) {
		return c.readLive(ctx, Precondition{UID: obj.GetUID(), Version: version})
	}
	return baseline{obj: obj, given: true, complete: c.isComplete(obj)}, nil
}

// mayLackStatus reports whether a write to the status starts from one that is all zeros.
func (c *Call) mayLackStatus(obj api.Object) bool {
	if c.Options.Subresource != "status" || c.Type.Form != api.Custom || obj.GetResourceVersion() == "" {
		return false
	}
	doc, _ := mergepatch.Encode(obj)
	return mergepatch.IsEmpty(doc["status"])
}

// newerBaseline returns the newest cached object that has obj's UID and a later version.
func (c *Call) newerBaseline(obj api.Object) (b baseline, found bool) {
	version := obj.GetResourceVersion()
	for _, held := range c.known().Held {
		if held.UID == obj.GetUID() && store.After(held.Version, version) {
			b, found, version = c.baselineFrom(held), true, held.Version
		}
	}
	return b, found
}

func (c *Call) baselineFrom(held cache.Held) baseline {
	return baseline{obj: held.Body.Object(), complete: c.vouchesFor(held), lacksStatus: held.LacksStatus}
}

// isComplete reports whether a cache holds obj's version, and saw no unknown field in it.
func (c *Call) isComplete(obj api.Object) bool {
	for _, held := range c.known().Held {
		if held.Version == obj.GetResourceVersion() && held.UID == obj.GetUID() {
			return c.vouchesFor(held)
		}
	}
	return false
}

func (c *Call) vouchesFor(held cache.Held) bool {
	if c.Type.Form != api.Custom {
		return !held.HasUnknown
	}
	return !held.HasUnknown && c.schema() != nil && !c.schema().HidesFields
}

// readLive returns the server's object, provided that it is the one that is wanted.
func (c *Call) readLive(ctx context.Context, want Precondition) (baseline, error) {
	req := c.request(http.MethodGet)
	req.JSONOnly = true
	result, err := c.read(ctx, req)
	if err != nil {
		return baseline{}, err
	}
	switch uid, version := result.Object.GetUID(), result.Object.GetResourceVersion(); {
	case want.UID != "" && uid != want.UID:
		return baseline{}, c.Conflict(ErrReplaced)
	case want.Version != "" && version != want.Version:
		return baseline{}, c.refuseAsStale(ctx, want.Version, fmt.Errorf("the object has been modified: it is at version %s, not %s", version, want.Version))
	}
	stored, err := mergepatch.Parse(result.Raw.Data)
	return baseline{obj: result.Object, stored: stored, lacksStatus: stored["status"] == nil}, err
}

// refuseAsStale ends a write that would conflict, without sending it. The caches learn of the conflict as
// if the server had answered.
func (c *Call) refuseAsStale(ctx context.Context, version string, cause error) error {
	_, err := c.send(ctx, payload{method: http.MethodGet, base: version}, func() (api.Reply, error) { return api.Reply{}, c.Conflict(cause) })
	return err
}

func (c *Call) schema() *mergepatch.Schema { return mergepatch.SchemaOf(c.Type.Go) }

func (c *Call) encode(obj api.Object) (mergepatch.Document, error) {
	doc, err := mergepatch.Encode(obj)
	if err != nil {
		return nil, api.Unencodable(err)
	}
	return doc, nil
}

// ReadDocument returns the JSON of the server's object, provided that it meets the precondition.
func (c *Call) ReadDocument(ctx context.Context, want Precondition) (mergepatch.Document, error) {
	live, err := c.readLive(ctx, want)
	return live.stored, err
}

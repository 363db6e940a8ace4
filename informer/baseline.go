package informer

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
func (c *call) baselineOf(ctx context.Context, obj api.Object) (baseline, error) {
	version := obj.GetResourceVersion()
	for _, held := range c.client.caches.Held(c.typ, c.resource, c.key) {
		if held.Ordered && held.Version == version && held.UID == obj.GetUID() {
			b := c.baselineFrom(held)
			if managers := obj.GetManagedFields(); len(managers) > 0 && len(b.obj.GetManagedFields()) == 0 {
				b.obj = api.Copy(b.obj) // It is from an informer that drops them.
				b.obj.SetManagedFields(managers)
			}
			return b, nil
		}
	}
	if c.client.caches.Trims(c.typ, c.resource) || c.mayLackStatus(obj) {
		return c.readLive(ctx, precondition{uid: obj.GetUID(), version: version})
	}
	return baseline{obj: obj, given: true, complete: c.isComplete(obj)}, nil
}

// mayLackStatus reports whether a write to the status starts from one that is all zeros.
func (c *call) mayLackStatus(obj api.Object) bool {
	if c.options.subresource != "status" || c.typ.Form != api.Custom || obj.GetResourceVersion() == "" {
		return false
	}
	doc, _ := mergepatch.Encode(obj)
	return mergepatch.IsEmpty(doc["status"])
}

// newerBaseline returns the newest cached object that has obj's UID and a later version.
func (c *call) newerBaseline(obj api.Object) (b baseline, found bool) {
	version := obj.GetResourceVersion()
	for _, held := range c.client.caches.Held(c.typ, c.resource, c.key) {
		if held.UID == obj.GetUID() && store.After(held.Version, version) {
			b, found, version = c.baselineFrom(held), true, held.Version
		}
	}
	return b, found
}

func (c *call) baselineFrom(held cache.Held) baseline {
	return baseline{obj: held.Body.Object(), complete: c.vouchesFor(held), lacksStatus: held.LacksStatus}
}

// isComplete reports whether a cache holds obj's version, and saw no unknown field in it.
func (c *call) isComplete(obj api.Object) bool {
	for _, held := range c.client.caches.Held(c.typ, c.resource, c.key) {
		if held.Version == obj.GetResourceVersion() && held.UID == obj.GetUID() {
			return c.vouchesFor(held)
		}
	}
	return false
}

func (c *call) vouchesFor(held cache.Held) bool {
	if c.typ.Form != api.Custom {
		return !held.HasUnknown
	}
	return !held.HasUnknown && c.schema() != nil && !c.schema().HidesFields
}

// readLive returns the server's object, provided that it is the one that is wanted.
func (c *call) readLive(ctx context.Context, want precondition) (baseline, error) {
	req := c.request(http.MethodGet)
	req.JSONOnly = true
	result, err := c.read(ctx, req)
	if err != nil {
		return baseline{}, err
	}
	switch uid, version := result.Object.GetUID(), result.Object.GetResourceVersion(); {
	case want.uid != "" && uid != want.uid:
		return baseline{}, c.conflict(errReplaced)
	case want.version != "" && version != want.version:
		c.client.caches.BeginWrite(c.resource, c.key).Conflicted(want.version)
		return baseline{}, c.conflict(fmt.Errorf("the object has been modified: it is at version %s, not %s", version, want.version))
	}
	stored, err := mergepatch.Parse(result.Raw.Data)
	return baseline{obj: result.Object, stored: stored, lacksStatus: stored["status"] == nil}, err
}

func (c *call) schema() *mergepatch.Schema { return mergepatch.SchemaOf(c.typ.Go) }

func (c *call) encode(obj api.Object) (mergepatch.Document, error) {
	doc, err := mergepatch.Encode(obj)
	if err != nil {
		return nil, api.Unencodable(err)
	}
	return doc, nil
}

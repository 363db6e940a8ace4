package write

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/types"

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
	held   *cache.Held         // the entry of the same version in a cache, if there is one

	given       bool // obj is the caller's, and may have been edited since it was read.
	disposable  bool // obj is a private copy of held, so it may be changed and then read again.
	lacksStatus bool // The server's object has no status.
}

// heldAt returns a cache's entry for one version of the object, or nil if no cache holds that version whole. On a
// server without versions the entry may be out of date all the same, and isCurrent is then false.
func (c *Call) heldAt(uid types.UID, version string) (_ *cache.Held, isCurrent bool) {
	known := c.known()
	for _, held := range known.Held {
		if held.UID == uid && held.Version == version {
			return &held, known.Versioned
		}
	}
	return nil, false
}

// cachedBaseline returns one version of the object, if a cache holds that version whole.
func (c *Call) cachedBaseline(uid types.UID, version string) (b baseline, found bool) {
	held, isCurrent := c.heldAt(uid, version)
	if !isCurrent {
		return baseline{held: held}, false
	}
	return c.baselineFrom(*held)
}

// baselineOf returns the cached object of obj's version, or else obj itself. If no cache holds that version,
// and obj may have been trimmed or does not show whether it has a status, baselineOf reads the server's
// object.
func (c *Call) baselineOf(ctx context.Context, obj api.Object) (baseline, error) {
	b, isCached := c.cachedBaseline(obj.GetUID(), obj.GetResourceVersion())
	switch managers := obj.GetManagedFields(); {
	case isCached && len(managers) > 0 && len(b.obj.GetManagedFields()) == 0: // The cache drops them.
		b.obj, b.disposable = api.Copy(b.obj), false
		b.obj.SetManagedFields(managers)
	case isCached:
	case c.known().Trimmed || c.mayLackStatus(obj):
		return c.readLive(ctx, Precondition{UID: obj.GetUID(), Version: obj.GetResourceVersion()})
	default:
		b = baseline{obj: obj, given: true, held: b.held}
	}
	return b, nil
}

// mayLackStatus reports whether a write to the status starts from a status that is all zeros.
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
			b, found = c.baselineFrom(held)
			version = held.Version
		}
	}
	return b, found
}

// baselineFrom reports false if the cached object cannot be decoded.
func (c *Call) baselineFrom(held cache.Held) (baseline, bool) {
	obj, err := held.Body.Read()
	if err != nil {
		return baseline{}, false
	}
	return baseline{obj: obj, held: &held, disposable: !held.IsShared(), lacksStatus: c.Type.Form == api.Custom && held.Decoding().LacksStatus}, true
}

// isComplete reports whether a cache is sure that the Go type keeps every field of the server's object. held may be nil.
func (c *Call) isComplete(held *cache.Held) bool {
	mayHide := c.Type.Form == api.Custom && (c.schema() == nil || c.schema().HidesFields)
	return held != nil && !mayHide && !held.Decoding().HasUnknown
}

// readLive returns the server's object. It returns a conflict if the object's UID or version is not the one
// in want.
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

// ReadDocument returns the JSON of the server's object, provided that it meets the precondition.
func (c *Call) ReadDocument(ctx context.Context, want Precondition) (mergepatch.Document, error) {
	live, err := c.readLive(ctx, want)
	return live.stored, err
}

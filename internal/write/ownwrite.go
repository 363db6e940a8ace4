package write

import (
	"context"
	"hash/maphash"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
)

// noteWrite tells the run that ctx belongs to, if any, what a request has changed.
func (c *Call) noteWrite(ctx context.Context, write *cache.Write, p payload, result cache.Result, created bool) {
	record, obj := run.From(ctx), result.Object
	// A write that changes nothing is answered with the version of whoever last did.
	if record == nil || !created && (p.base != "" && p.base == obj.GetResourceVersion() || write.Held(result)) {
		return
	}
	compare := sync.OnceValue(func() comparison { return compareWithCache(write, result) })
	base := p.base
	if !created && base == "" {
		base = compare().provenBase(p)
	}
	record.Wrote(run.Write{
		Change: c.change(api.KeyOf(obj), obj.GetUID(), obj.GetResourceVersion()),
		Alone:  created || base != "" && !write.HidesChange(result, base),
		Empty:  p.contentType == string(types.ApplyPatchType) && compare().isEmpty(),
		Rival:  c.rival(obj.GetManagedFields()),
		Fields: func() uint64 { return compare().fields() },
	})
}

// noteDelete is noteWrite for a delete.
func (c *Call) noteDelete(ctx context.Context, uid types.UID) {
	if record := run.From(ctx); record != nil {
		record.Wrote(run.Write{Change: c.change(c.Key, uid, ""), Deleted: true, Rival: c.rival(nil)})
	}
}

func (c *Call) change(key types.NamespacedName, uid types.UID, version string) run.Change {
	return run.Change{Kind: c.Resource.Kind, NamespacedName: key, Version: run.Version{UID: uid, ResourceVersion: version}}
}

// A comparison is an object as a whole cache held it, and as a write left it. It is the zero
// value if there is no such cache.
type comparison struct {
	before, after mergepatch.Document
	base          string // the version of before
	sameOwners    bool   // No manager is known to have gained or lost a field.
}

func compareWithCache(write *cache.Write, result cache.Result) comparison {
	cached, written := write.Compare(result)
	if cached == nil {
		return comparison{}
	}
	before, after := ContentOf(cached), ContentOf(written)
	if before == nil || after == nil {
		return comparison{}
	}
	owners := ownersOf(cached.GetManagedFields())
	return comparison{
		before: before, after: after, base: cached.GetResourceVersion(),
		sameOwners: len(owners) == 0 || maps.Equal(owners, ownersOf(written.GetManagedFields())),
	}
}

// provenBase returns the cached version if an unconditional write's result differs from it
// only in what the request names, and otherwise "".
func (c comparison) provenBase(p payload) string {
	if c.before == nil || !mergepatch.Explains(p.named(c.before), c.before, c.after) {
		return ""
	}
	return c.base
}

// isEmpty reports whether only the version and the times in managedFields have moved, as they
// do each time that an empty map is applied to a custom object.
func (c comparison) isEmpty() bool { return c.before != nil && c.sameOwners && c.fields() == 0 }

var fieldSeed = maphash.MakeSeed()

// fields returns a digest of the paths that differ.
func (c comparison) fields() (digest uint64) {
	for _, path := range mergepatch.Differences(c.before, c.after) {
		digest += maphash.String(fieldSeed, path)
	}
	return digest
}

// ContentOf returns obj without the fields that change with every write, or nil if it cannot
// be encoded.
func ContentOf(obj api.Object) mergepatch.Document {
	doc, _ := mergepatch.Encode(obj)
	return mergepatch.WithoutBookkeeping(doc)
}

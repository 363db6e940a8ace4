package informer

import (
	"context"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
)

// noteOwnWrite tells the run that ctx belongs to, if any, that it made the result. It does
// not if the result's event may also stand for someone else's change.
func noteOwnWrite(ctx context.Context, write *cache.Write, p payload, result cache.Result, created bool) {
	record := run.From(ctx)
	if record == nil {
		return
	}
	version, base := result.Object.GetResourceVersion(), p.base
	if !created && base == "" {
		base = provenBase(write, p, result)
	}
	// A write that changes nothing is answered with the version of whoever last did.
	if created || base != "" && base != version && !write.HidesChange(result, base) {
		record.Wrote(run.Version{UID: result.Object.GetUID(), ResourceVersion: version})
	}
}

// provenBase returns the cached version if an unconditional write's result differs from it
// only in what the request names, and otherwise "".
func provenBase(write *cache.Write, p payload, result cache.Result) string {
	cached, written := write.Compare(result)
	if cached == nil {
		return ""
	}
	before, after := contentOf(cached), contentOf(written)
	if before == nil || after == nil || !mergepatch.Explains(p.named(before), before, after) {
		return ""
	}
	return cached.GetResourceVersion()
}

// contentOf returns obj without the fields that change with every write, or nil if it cannot
// be encoded.
func contentOf(obj api.Object) mergepatch.Document {
	doc, _ := mergepatch.Encode(obj)
	metadata, _ := doc["metadata"].(mergepatch.Document)
	for _, name := range []string{"resourceVersion", "generation", "managedFields"} {
		delete(metadata, name)
	}
	return doc
}

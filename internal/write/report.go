package write

import (
	"cmp"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
)

// target names the object that is about to be written. The result has the UID if a cache or a recent write knows it.
func (c *Call) target() run.Change {
	known := c.known()
	uid := known.Written.UID
	if len(known.UIDs) > 0 {
		uid = known.UIDs[0]
	}
	return run.Change{Kind: c.Resource.Kind, NamespacedName: c.Key, Version: run.Version{UID: uid}}
}

// report tells a run of a write that succeeded. A write that changed nothing is not reported, because the
// server answers it with the existing version, which may be another writer's.
func (c *Call) report(record run.Record, p payload, a answer, effect cache.Effect, managers []metav1.ManagedFieldsEntry) {
	obj, created := a.Result.Object, c.hasCreated(p, a.reply)
	sent := cmp.Or(p.removed, &run.Version{ResourceVersion: p.base}).ResourceVersion
	if !created && (effect.Unchanged() || a.State != cache.Gone && sent != "" && sent == a.ResourceVersion) {
		return
	}
	if obj == nil && (c.Key.Name == "" || !c.Resource.Allows("watch")) {
		return // The write can wake no key.
	}

	// An object that was read after the write may hold others' later changes.
	isExact := c.isObject(a.reply) || versionIn(a.reply) == a.Version
	compare := sync.OnceValue(func() comparison { return compareAround(p, obj, effect) })
	base := p.base
	if isExact && !created && base == "" {
		base = compare().provenBase(p)
	}
	if isExact && a.State == cache.Stored {
		c.noteStep(record, base, a.Version)
	}

	w := run.Write{Change: run.Change{Kind: c.Resource.Kind, NamespacedName: c.Key, Version: a.Version}}
	switch {
	case p.removed != nil:
		w.Deleted, w.Version, w.Rival = true, run.Version{UID: cmp.Or(p.removed.UID, a.UID)}, c.rival(managers, nil)
	case obj != nil:
		w.NamespacedName, w.Rival = api.KeyOf(obj), c.rival(managers, obj.GetManagedFields())
		w.Alone = isExact && (created || base != "" && !effect.HidesChange(base))
		w.Empty = p.contentType == string(types.ApplyPatchType) && compare().isEmpty()
		w.Created, w.MaySetTime = created, p.maySetTime()
		w.Fields = func() ([]run.Field, bool) { return compare().fields() }
	}
	record.Wrote(w)
}

// A comparison holds an object as it was before a write, and as the write left it. It is the zero
// value if the earlier state is not known.
type comparison struct {
	before, after mergepatch.Document
	base          string // the version of before
	sameOwners    bool   // No manager is known to have gained or lost a field.
}

// compareAround compares a write's result with the object as a cache held it or, if no cache did, as the
// caller had read it.
func compareAround(p payload, result api.Object, effect cache.Effect) comparison {
	if result == nil {
		return comparison{}
	}
	cached, written := effect.Compare()
	if cached == nil && p.argument != nil && p.argument.GetResourceVersion() != "" {
		cached, written = p.argument, result
	}
	if cached == nil {
		return comparison{}
	}
	encodePair := encodeDiffering
	if p.contentType == string(types.JSONPatchType) { // What a JSON patch sets is found by applying it to the whole object.
		encodePair = encodeBoth
	}
	before, after, err := encodePair(cached, written)
	if err != nil {
		return comparison{}
	}
	owners := ownersOf(cached.GetManagedFields())
	return comparison{
		before: mergepatch.WithoutBookkeeping(before), after: mergepatch.WithoutBookkeeping(after), base: cached.GetResourceVersion(),
		sameOwners: len(owners) == 0 || maps.Equal(owners, ownersOf(written.GetManagedFields())),
	}
}

// provenBase returns the earlier version if an unconditional write was certainly made on top of that
// version, and otherwise "". The proof is that the two objects differ only in what the request names.
func (c comparison) provenBase(p payload) string {
	if c.before == nil {
		return ""
	}
	var named mergepatch.Document
	if p.removed != nil {
		metadata, _ := c.after["metadata"].(mergepatch.Document)
		named = mergepatch.Document{"metadata": only(metadata, "deletionTimestamp", "deletionGracePeriodSeconds")}
	} else if p.named != nil {
		named = p.named(c.before)
	}
	if !mergepatch.Explains(named, c.before, c.after) {
		return ""
	}
	return c.base
}

// isEmpty reports whether only the version and the times in managedFields have moved, as they
// do each time that an empty map is applied to a custom object.
func (c comparison) isEmpty() bool {
	return c.before != nil && c.sameOwners && mergepatch.Equal(c.before, c.after)
}

// ContentOf returns obj without the fields that change with every write, or nil if it cannot
// be encoded.
func ContentOf(obj api.Object) mergepatch.Document {
	doc, _ := mergepatch.Encode(obj)
	return mergepatch.WithoutBookkeeping(doc)
}

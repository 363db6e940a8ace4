package write

import (
	"cmp"
	"hash/maphash"
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
)

// describe returns what a run is to be told of a write that succeeded. changed is false if the write
// changed nothing: the server then answers with the version of whoever last changed the object.
func (c *Call) describe(p payload, a answer, effect cache.Effect, managers []metav1.ManagedFieldsEntry) (w run.Write, changed bool) {
	obj, created := a.Result.Object, c.hasCreated(p, a.reply)
	sent := cmp.Or(p.removed, &run.Version{ResourceVersion: p.base}).ResourceVersion
	if !created && (effect.Unchanged() || a.State != cache.Gone && sent != "" && sent == a.ResourceVersion) {
		return w, false
	}
	w.Change = run.Change{Kind: c.Resource.Kind, NamespacedName: c.Key, Version: a.Version}
	if p.removed != nil {
		w.Deleted, w.Version, w.Rival = true, run.Version{UID: cmp.Or(p.removed.UID, a.UID)}, c.rival(managers, nil)
		return w, true
	}
	if obj == nil {
		return w, c.Key.Name != "" && c.Resource.Allows("watch")
	}

	w.NamespacedName, w.Rival = api.KeyOf(obj), c.rival(managers, obj.GetManagedFields())
	if !c.isObject(a.reply) && versionIn(a.reply) != a.Version {
		return w, true // The object was read afterwards, and may hold others' later changes.
	}
	compare := sync.OnceValue(func() comparison { return compare(effect.Compare()) })
	base := p.base
	if !created && base == "" {
		base = compare().provenBase(p)
	}
	w.Alone = created || base != "" && !effect.HidesChange(base)
	w.Empty = p.contentType == string(types.ApplyPatchType) && compare().isEmpty()
	w.Fields = func() uint64 { return compare().fields() }
	return w, true
}

// A comparison holds an object as it was before a write, and as the write left it. It is the zero
// value if the earlier state is not known.
type comparison struct {
	before, after mergepatch.Document
	base          string // the version of before
	sameOwners    bool   // No manager is known to have gained or lost a field.
}

func compare(cached, written api.Object) comparison {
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

// provenBase returns the earlier version if an unconditional write was certainly made on top of that
// version, and otherwise "". The proof is that the two objects differ only in what the request names.
func (c comparison) provenBase(p payload) string {
	if c.before == nil || p.named == nil || !mergepatch.Explains(p.named(c.before), c.before, c.after) {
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

package queue

import (
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/run"
)

// A version is the 64-bit digest of a run.Version, a tenth of its size. Zero is
// nobody's own write.
type version uint64

func versionOf(v run.Version) version {
	if v.UID == "" || v.ResourceVersion == "" {
		return 0
	}
	return version(maphash.Comparable(seed, v))
}

// Past these bounds a change counts as foreign, which costs an early run at worst.
const (
	maxVersions    = 1024 // written by one run, or seen during it
	maxWritingRuns = 16   // by how many attempts a watch may lag
)

// ownWrites holds the versions that a key's recent runs wrote, run by run. The
// event for one may come any number of times, so seeing it does not remove it.
type ownWrites [][]version

func (o ownWrites) with(wrote []version) ownWrites {
	if len(wrote) == 0 {
		return o
	}
	if len(o) == maxWritingRuns {
		o = slices.Delete(o, 0, 1)
	}
	return append(o, wrote)
}

func (r *record) owns(v version) bool {
	if v == 0 || r.detail == nil {
		return false
	}
	for _, wrote := range slices.Backward(r.detail.own) {
		if slices.Contains(wrote, v) {
			return true
		}
	}
	return false
}

// A write is what a queue keeps of a run.Write until the run ends.
type write struct {
	object
	version        version // zero unless the write's event stands for nothing else
	empty, deleted bool
	kind, rival    string
	fields         uint64 // zero unless the key was looping, and they are known
}

// An object is as much as a change says of what it happened to. Its UID may be empty.
type object struct {
	name types.NamespacedName
	uid  types.UID
}

// versionsOf returns the versions of the writes that are the key's own, or only of those
// that changed nothing.
func versionsOf(writes []write, onlyEmpty bool) (versions []version) {
	for _, w := range writes {
		if w.version != 0 && (w.empty || !onlyEmpty) {
			versions = append(versions, w.version)
		}
	}
	return versions
}

// Wrote implements run.Record.
func (a *attempt[K]) Wrote(from run.Write) {
	noted := write{
		object: object{name: from.NamespacedName, uid: from.UID},
		empty:  from.Empty, deleted: from.Deleted, kind: from.Kind, rival: from.Rival,
	}
	if from.Alone {
		noted.version = versionOf(from.Version)
	}
	if a.looping && from.Fields != nil {
		noted.fields = from.Fields()
	}
	w := a.worker
	w.q.mu.Lock()
	defer w.q.mu.Unlock()
	if m := &w.duringRun; w.attempt == a && len(m.wrote) < maxVersions {
		m.wrote = append(m.wrote, noted)
	}
}

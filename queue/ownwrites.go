package queue

import (
	"hash/maphash"
	"slices"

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
	if len(o) == maxWritingRuns {
		o = slices.Delete(o, 0, 1)
	}
	return append(o, slices.Clone(wrote))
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

// Wrote implements run.Record.
func (a *attempt[K]) Wrote(v run.Version) {
	w, digest := a.worker, versionOf(v)
	w.q.mu.Lock()
	defer w.q.mu.Unlock()
	if m := &w.meanwhile; w.attempt == a && len(m.wrote) < maxVersions {
		m.wrote = append(m.wrote, digest)
	}
}

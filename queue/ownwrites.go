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

// maxWritingRuns is by how many attempts a watch may lag. The event for an older write counts as
// someone else's change, which costs an early run at worst.
const maxWritingRuns = 16

// ownWrites holds the versions that must not wake a key, for each of its recent runs. The event for a
// version may come any number of times, so seeing it does not remove the version. It is nil if empty.
type ownWrites struct {
	versions []version // of one run, sorted
	earlier  *ownWrites
}

// with adds a run's writes. After a success, only those that are marked as ignored are added.
func (o *ownWrites) with(writes []write, succeeded bool) *ownWrites {
	var versions []version
	for _, w := range writes {
		if w.own && (w.ignored || !succeeded) {
			versions = append(versions, w.event)
		}
	}
	if len(versions) == 0 {
		return o
	}
	for runs, kept := 2, o; kept != nil; runs, kept = runs+1, kept.earlier {
		if runs == maxWritingRuns {
			kept.earlier = nil
		}
	}
	slices.Sort(versions)
	return &ownWrites{versions: versions, earlier: o}
}

func (r *record) owns(v version) bool {
	if v == 0 || r.detail == nil {
		return false
	}
	for o := r.detail.own; o != nil; o = o.earlier {
		if _, found := slices.BinarySearch(o.versions, v); found {
			return true
		}
	}
	return false
}

// A write is what a queue keeps of a run.Write until the run ends.
type write struct {
	id      objectID
	uid     types.UID // empty for a delete, so that any later object of that name matches
	event   version   // its key in recentWrites
	subject cause
	rival   string
	fields  []field

	own     bool // Its event stands for nothing else.
	ignored bool // It changed nothing that its key needs to see, so it does not wake the key even after a success.
	opaque  bool // What it changed was asked for, but is not known.
}

// existence is the path of the field that a create sets and a delete clears.
const existence = 0

// writeOf may be slow, so the lock is not held. mayLoop says that the run is far enough along a chain of
// causes to be in a loop.
func writeOf(from run.Write, mayLoop bool) write {
	w := write{
		id: idOf(from.Change), uid: from.UID, event: versionOf(from.Version),
		subject: cause{kind: from.Kind, object: from.NamespacedName}, rival: from.Rival, ignored: from.Empty,
	}
	w.own = from.Alone && w.event != 0
	switch {
	case from.Deleted:
		w.uid, w.event, w.fields = "", anyVersionOf(from.UID), []field{{path: existence}}
	case from.Created:
		w.fields = []field{{path: existence, value: 1}}
	case from.Fields == nil:
		w.opaque = mayLoop
	case mayLoop || from.MaySetTime: // The comparison is slow, so most writes go without it.
		fields, known := from.Fields()
		w.opaque = mayLoop && !known
		for _, f := range fields {
			w.fields = append(w.fields, field{path: hashOf(f.Path), value: f.Digest, isTime: f.IsTime, wasTime: f.WasTime})
		}
	}
	return w
}

// BeginWrite implements run.Record.
func (a *attempt[K]) BeginWrite(target run.Change) (seekRival bool, end func()) {
	w, q := a.worker, a.worker.q
	id, key := idOf(target), anyVersionOf(target.UID)
	q.mu.Lock()
	defer q.mu.Unlock()
	if w.attempt != a {
		return false, func() {}
	}
	l := w.lap()
	if w.wake.isAnswered(id) {
		l = w.wake.lap
	}
	if c := q.record(w.record).chain(); c != nil && l.count >= seekRivalFrom && c.rival == "" && c.rivalReads < maxRivalReads {
		if i, known := c.indexOf(id); known && c.written[i].wroteBack && q.loopDelay > 0 {
			seekRival = true
			c.rivalReads++
		}
	}
	recentWrites.set(key, lapEntry{lap: l.next(), inFlight: true})
	return seekRival, func() { recentWrites.delete(key, true) }
}

// Wrote implements run.Record.
func (a *attempt[K]) Wrote(from run.Write) {
	w, q := a.worker, a.worker.q
	q.mu.Lock()
	mayLoop := w.wake.lap.count >= compareFrom
	q.mu.Unlock()
	noted := writeOf(from, mayLoop)

	q.mu.Lock()
	defer q.mu.Unlock()
	if w.attempt != a {
		return
	}
	during := &w.duringRun
	during.wrote = append(during.wrote, noted)
	during.wroteAnswered = during.wroteAnswered || w.wake.isAnswered(noted.id)
	q.publish(&noted, w.lap().next())
}

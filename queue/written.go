package queue

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/run"
)

const (
	// From this lap on, each write is compared with the cached object to learn what it changed.
	compareFrom = 4
	// From this lap on, a key that has written a value back reads the object's managers before it
	// writes, at most maxRivalReads times, so that the report of the loop can name the rival.
	seekRivalFrom = 6
	maxRivalReads = 20
	// maxFields is how many of an object's fields a key remembers.
	maxFields = 32
)

// An objectID is the digest of an object's name and of its kind.
type objectID struct{ name, kind uint32 }

func idOf(c run.Change) objectID { return objectID{hashOf(c.NamespacedName), hashOf(c.Kind)} }

func (a objectID) compare(b objectID) int {
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind))
}

// A field is the digest of a path that a write changed, and of the value that it left there.
type field struct {
	path, value     uint32
	isTime, wasTime bool // The new or the old value is an RFC 3339 time.
}

// A written is what a key remembers of an object that it wrote.
type written struct {
	id        objectID
	uid       types.UID // empty if unknown or deleted, so that any object of that name matches
	at        moment    // the end of the last run that wrote it
	lap       lap       // of that run
	fields    []field   // what the key last set at each path; times are left out
	times     []uint32  // the paths at which that run set times
	wroteBack bool      // That run set a field to the value that the key had already given it.
}

func (c *chain) indexOf(id objectID) (i int, found bool) {
	return slices.BinarySearchFunc(c.written, id, func(w written, id objectID) int { return w.id.compare(id) })
}

// findWritten returns the written object that a change is about, or nil. It goes by the name and
// the UID, because an event does not always state its kind.
func (c *chain) findWritten(e change) *written {
	if e.name.Name == "" {
		return nil
	}
	name := hashOf(e.name)
	for i, _ := c.indexOf(objectID{name: name}); i < len(c.written) && c.written[i].id.name == name; i++ {
		if w := &c.written[i]; w.uid == e.uid || w.uid == "" || e.uid == "" {
			return w
		}
	}
	return nil
}

// compareWrites sets a run's writes against what the key wrote before, and remembers them. It marks
// those that only replace times, and reports whether any wrote a value back.
func (c *chain) compareWrites(writes []write) (wroteBack bool) {
	if c.rival == "" {
		c.subject = cause{}
	}
	slices.SortStableFunc(writes, func(a, b write) int { return a.id.compare(b.id) })
	var added []written
	for len(writes) > 0 {
		n := 1
		for n < len(writes) && writes[n].id == writes[0].id {
			n++
		}
		var object *written
		i, known := c.indexOf(writes[0].id)
		if known {
			object = &c.written[i]
		} else {
			added = append(added, written{id: writes[0].id})
			object = &added[len(added)-1]
		}
		object.update(writes[:n], known)
		for _, w := range writes[:n] {
			if c.rival == "" && (c.subject == cause{} || object.wroteBack) {
				c.subject, c.rival = w.subject, w.rival
			}
		}
		wroteBack, writes = wroteBack || object.wroteBack, writes[n:]
	}
	if len(added) > 0 {
		c.written = append(c.written, added...)
		slices.SortFunc(c.written, func(a, b written) int { return a.id.compare(b.id) })
	}
	return wroteBack
}

// update enters one run's writes of the object.
func (o *written) update(writes []write, wroteBefore bool) {
	var times []uint32
	o.wroteBack, o.at = false, never
	for i := range writes {
		w := &writes[i]
		o.uid = w.uid
		// Where no cache can show what a write changed, a rival is assumed.
		o.wroteBack = o.wroteBack || w.opaque && wroteBefore
		onlyTimes := len(w.fields) > 0
		for _, f := range w.fields {
			onlyTimes = onlyTimes && f.isTime && f.wasTime && slices.Contains(o.times, f.path)
			switch {
			case !f.isTime:
				o.wroteBack = o.set(f) || o.wroteBack
			case len(times) < maxFields:
				times = append(times, f.path)
			}
		}
		w.ignored = w.ignored || onlyTimes
	}
	o.times = times
}

// set remembers a field, and reports whether the key had last given it the same value. Since the
// write changed the field, someone else must then have changed it in between.
func (o *written) set(f field) (same bool) {
	if i := slices.IndexFunc(o.fields, func(old field) bool { return old.path == f.path }); i >= 0 {
		same, o.fields[i] = o.fields[i].value == f.value, f
		return same
	}
	if len(o.fields) < maxFields {
		o.fields = append(o.fields, f)
	}
	return false
}

// stampWrites gives the objects that compareWrites has just entered their time and lap, and forgets
// the objects that were not written recently.
func (c *chain) stampWrites(l lap, now moment) {
	for i := range c.written {
		if o := &c.written[i]; o.at == never {
			o.at, o.lap = now, l
		}
	}
	c.written = slices.DeleteFunc(c.written, func(o written) bool { return o.at.add(recently) <= now })
}

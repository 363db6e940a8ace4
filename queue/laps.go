package queue

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/shrink"
)

// A lap says how far a run is along a chain of causes. A run that an outside change or a timer
// caused is lap zero. A run that was caused by another run, through a write, a quick task or a
// RequeueAfter of zero, is one lap further than that run.
type lap struct {
	count int32
	// quietUntil is the count below which the chain is not reported as a loop. It is set when the
	// chain goes through an outside change that may be honest progress.
	quietUntil int32
}

func (l lap) next() lap { return lap{increment(l.count), l.quietUntil} }

// lower returns the lap of a run that has two causes. One outside change thus starts a chain again.
func lower(a, b lap) lap {
	if b.count < a.count {
		return b
	}
	return a
}

// recently is how long a write is remembered, for its event and for an answer to it.
const recently = 10 * time.Second

// recentWrites has the lap to which each recent write of this process leads. It is global because a
// loop may go through any number of queues and clients, and an event names only an object and a
// version. A queue removes its entries after 10 to 20 seconds, and when it stops.
var recentWrites lapTable

// A lapTable has an entry for each written version. A delete has no version, and the event for any
// write can arrive before the reply that gives its version. So deletes, and writes that are in
// flight, have an entry for their object instead. Its lock is taken last.
type lapTable struct {
	used    atomic.Bool // There is an entry, so a lookup must take the lock.
	mu      sync.RWMutex
	entries shrink.Map[version, lapEntry]
}

type lapEntry struct {
	lap
	inFlight bool
}

// anyVersionOf returns the key of an object's own entry in a lapTable, or zero if uid is empty.
func anyVersionOf(uid types.UID) version {
	if uid == "" {
		return 0
	}
	return version(maphash.Comparable(seed, uid))
}

// lookup returns the entry for a change, which is zero if the change came from outside.
func (t *lapTable) lookup(uid types.UID, v version) lapEntry {
	if uid == "" || !t.used.Load() {
		return lapEntry{}
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	if e, ok := t.entries.Lookup(v); ok {
		return e
	}
	return t.entries.Get(anyVersionOf(uid))
}

func (t *lapTable) set(key version, e lapEntry) {
	if key == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries.Set(key, e)
	t.used.Store(true)
}

// delete removes the entry under key if it is, or is not, that of a write in flight.
func (t *lapTable) delete(key version, inFlight bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries.Get(key).inFlight == inFlight {
		t.entries.Delete(key)
		t.used.Store(t.entries.Len() > 0)
	}
}

// publish makes the events of a write lead to a lap. It does nothing once the queue has stopped.
func (q *Queue[K]) publish(w *write, l lap) {
	if q.alarm == nil {
		return
	}
	recentWrites.set(w.event, lapEntry{lap: l})
	q.remember(&q.published, w.event)
}

// unpublish removes writes from recentWrites.
func unpublish(writes map[version]struct{}) {
	for key := range writes {
		recentWrites.delete(key, false)
	}
}

package cache

import (
	"cmp"
	"maps"
	"slices"

	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/store"
)

// wakeups are the topics that one batch has changed, each with its cause. They are
// gathered under Source.mu, and delivered after it is released.
type wakeups struct {
	kind   string
	topics map[*topic]run.Change
	all    map[*topics]bool // those that markAll has been through
}

func (w *wakeups) add(t *topic, c run.Change) {
	if w.topics == nil {
		w.topics = map[*topic]run.Change{}
	}
	if earlier, ok := w.topics[t]; ok {
		c = combine(earlier, c)
	}
	w.topics[t] = c
}

// combine merges two causes into one. If they differ, the result has no version, so that a queue
// cannot take somebody else's change for the key's own write.
func combine(a, b run.Change) run.Change {
	if a == b {
		return a
	}
	if a.Name == "" || b.Name != "" && store.CompareKeys(b.NamespacedName, a.NamespacedName) < 0 {
		a = b
	}
	return run.Change{NamespacedName: a.NamespacedName}
}

// deliver wakes each subscriber once, in the order in which they subscribed.
func (w *wakeups) deliver() {
	type wakeup struct {
		subscription
		cause run.Change
	}
	due := map[run.Subscriber]wakeup{}
	for t, cause := range w.topics {
		for _, s := range t.subscriptions() {
			next := wakeup{subscription: s, cause: cause}
			if earlier, ok := due[s.subscriber]; ok {
				next.serial, next.cause = min(earlier.serial, s.serial), combine(earlier.cause, cause)
			}
			due[s.subscriber] = next
		}
	}
	for _, next := range slices.SortedFunc(maps.Values(due), func(a, b wakeup) int { return cmp.Compare(a.serial, b.serial) }) {
		next.cause.Kind = w.kind
		next.subscriber.Wake(next.cause)
	}
}

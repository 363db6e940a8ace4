package queue

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
)

// Search is Snapshot with only the keys whose text contains the given text, an exact
// match first. The counts are still those of the whole queue.
//
// It looks at every key, but a few at a time, so it does not hold up the queue. A
// key that is there throughout is not missed.
func (q *Queue[K]) Search(text string, maxKeys int) Snapshot {
	if text == "" {
		return q.Snapshot(maxKeys)
	}
	var found [states][]K // Exact matches are filed under unplaced, which sorts first.
	for key, s := range q.scan() {
		switch name := fmt.Sprint(key); {
		case name == text:
			s = unplaced
		case !strings.Contains(name, text):
			continue
		}
		if len(found[s]) < min(maxKeys, maxSnapshotKeys) {
			found[s] = append(found[s], key)
		}
	}
	return q.snapshot(maxKeys, func(yield func(id) bool) {
		seen := map[id]bool{0: true}
		for _, key := range slices.Concat(found[:]...) {
			i := q.records.find(key, hashOf(key))
			if !seen[i] && !yield(i) {
				return
			}
			seen[i] = true
		}
	})
}

// scan yields every key and its state, without the lock. A key that moves in the
// table meanwhile may come twice.
func (q *Queue[K]) scan() iter.Seq2[K, state] {
	return func(yield func(K, state) bool) {
		nodes := make([]node[K, record], 0, batch)
		for i := id(math.MaxUint32); i > 0; nodes = nodes[:0] {
			q.mu.Lock()
			for i = min(i, q.records.last); i > 0 && len(nodes) < batch; i-- {
				nodes = append(nodes, *q.records.at(i))
			}
			q.mu.Unlock()
			for _, n := range nodes {
				if n.value.state != unplaced && !yield(n.key, n.value.state) {
					return
				}
			}
		}
	}
}

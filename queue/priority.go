package queue

import (
	"fmt"
	"iter"
)

// A Priority orders the keys that are ready. A higher one goes first, but a
// lower one that has keys waiting gets at least one dispatch in ten.
type Priority int8

// The priorities.
const (
	Low    Priority = iota - 1 // the backlog: keys added before the first Run, or by an informer's first list
	Normal                     // later adds, and timers
	High

	// unstated stands for Low before the first Run, and Normal after it.
	unstated
)

// String returns "low", "normal" or "high".
func (p Priority) String() string {
	switch {
	case p < Normal:
		return "low"
	case p > Normal:
		return "high"
	}
	return "normal"
}

// MarshalText writes the priority as String does.
func (p Priority) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (p *Priority) UnmarshalText(text []byte) error {
	for candidate := Low; candidate <= High; candidate++ {
		if candidate.String() == string(text) {
			*p = candidate
			return nil
		}
	}
	return fmt.Errorf("unknown priority %.20q: want low, normal or high", text)
}

// These are how many times in a row a level that has keys may be skipped. Low and Normal
// may reach their limits at the same dispatch, where Low goes first, so Normal's limit is one less.
const maxLowSkips, maxNormalSkips = 9, 8

// A priorityQueue holds keys in the order in which they are to run.
type priorityQueue[K comparable] struct {
	levels [High - Low + 1]level[K]
}

func newPriorityQueue[K comparable](records *table[K, record]) *priorityQueue[K] {
	pq := new(priorityQueue[K])
	for i := range pq.levels {
		pq.levels[i].init(records)
	}
	return pq
}

func (pq *priorityQueue[K]) level(p Priority) *level[K] { return &pq.levels[p-Low] }

// next returns the key whose turn it is, and its group, and passes the turn on.
// The priorityQueue is not empty, and the caller removes the key.
func (pq *priorityQueue[K]) next() (id, string) {
	low, normal, high := pq.level(Low), pq.level(Normal), pq.level(High)
	chosen := low
	switch {
	case low.skips >= maxLowSkips:
	case normal.skips >= maxNormalSkips:
		chosen = normal
	case !high.empty():
		chosen = high
	case !normal.empty():
		chosen = normal
	}
	low.skip()
	normal.skip()
	return chosen.next()
}

// all yields the keys, from the highest level to the lowest.
func (pq *priorityQueue[K]) all() iter.Seq[id] {
	return func(yield func(id) bool) {
		for p := High; p >= Low; p-- {
			for i := range pq.level(p).all() {
				if !yield(i) {
					return
				}
			}
		}
	}
}

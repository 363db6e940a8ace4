package queue

import (
	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/run"
)

// A shadow run is clean only if it has tried every key, so a queue in one remembers which keys it has run.

// beginShadow starts to remember the keys that have run. The function that it returns reports the others.
func (q *Queue[K]) beginShadow(shadow *run.Shadow) (reportUntried func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.tried == nil {
		q.tried = map[K]bool{}
	}
	return func() {
		for key := range q.scan() {
			q.mu.Lock()
			tried := q.tried[key]
			q.mu.Unlock()
			if !tried {
				shadow.SkipKey(run.SkippedKey{Queue: q.name, Key: shortText(key)})
			}
		}
	}
}

// noteTried is called, under the lock, when w's run has ended.
func (q *Queue[K]) noteTried(w *worker[K]) {
	if q.tried != nil && w.result.outcome != meter.Interrupted {
		q.tried[w.attempt.key] = true
	}
}

package queue

import (
	"fmt"
)

// Damage returns the first broken invariant of the queue's structures, or nil.
func (q *Queue[K]) Damage() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	var total, reserved, backlog, timed int
	for s := running; s < states; s++ {
		n := 0
		for i := range q.inState(s) {
			key, r := q.records.at(i).key, q.record(i)
			if r.state != s || q.records.find(key, hashOf(key)) != i {
				return fmt.Errorf("%v is misfiled under state %d: %+v", key, s, r)
			}
			if d := r.detail; d != nil && d.position != 0 {
				if d.id != i || q.timers[d.position-1].key != d {
					return fmt.Errorf("%v has another's timer: %+v", key, d)
				}
				timed++
			}
			if s == ready && r.flags&byRetry != 0 {
				reserved++
			}
			if r.flags&inBacklog != 0 {
				backlog++
			}
			n++
		}
		if n != q.counts[s] {
			return fmt.Errorf("state %d has %d keys, but counts %d", s, n, q.counts[s])
		}
		total += n
	}
	found, counted := [...]int{total, reserved, backlog, timed}, [...]int{q.records.len, q.budget.reserved, q.backlog, len(q.timers)}
	if found != counted {
		return fmt.Errorf("records, reserved tokens, backlog and timers are %v, but counted as %v", found, counted)
	}
	for p := Low; p <= High; p++ {
		if q.counts[ready]+q.counts[throttled] == 0 && q.byTurn[ready].level(p).groups.len+q.byTurn[throttled].level(p).groups.len > 0 {
			return fmt.Errorf("an idle group has left its list at priority %v", p)
		}
	}
	return nil
}

package queue

import "iter"

// A level holds the keys of one priority. Each group with keys here has a lane,
// which is first in, first out, and the lanes take turns.
type level[K comparable] struct {
	records *table[K, record]
	lanes   table[string, list] // of records, by group; none is empty
	turns   list                // of lanes
	passed  int                 // dispatches that other levels have had while this one waited
}

func (l *level[K]) init(records *table[K, record]) {
	l.records = records
	l.lanes = newTable[string, list](l.laneMoved)
}

func (l *level[K]) empty() bool { return l.turns.head == 0 }

// pass counts a dispatch against the level, if it has keys waiting.
func (l *level[K]) pass() {
	if !l.empty() {
		l.passed++
	}
}

func (l *level[K]) push(i id, group string) {
	lane := l.lanes.obtain(group, hashOf(group))
	keys := l.lane(lane)
	if keys.head == 0 {
		l.lanes.link(&l.turns, lane)
	}
	l.records.link(keys, i)
	l.records.at(i).value.holder = lane
}

func (l *level[K]) remove(i id) {
	lane := l.records.at(i).value.holder
	keys := l.lane(lane)
	if l.records.unlink(keys, i); keys.head != 0 {
		return
	}
	l.lanes.unlink(&l.turns, lane)
	l.lanes.remove(lane)
	if l.empty() {
		l.passed = 0
	}
}

// next returns the first key of the lane whose turn it is, and its group, and
// passes the turn on.
func (l *level[K]) next() (id, string) {
	lane := l.lanes.at(l.turns.head)
	l.turns.head, l.passed = lane.next, 0
	return lane.value.head, lane.key
}

// all yields the keys, lane by lane.
func (l *level[K]) all() iter.Seq[id] {
	return func(yield func(id) bool) {
		for lane := range l.lanes.members(l.turns) {
			for i := range l.records.members(*l.lane(lane)) {
				if !yield(i) {
					return
				}
			}
		}
	}
}

func (l *level[K]) lane(lane id) *list { return &l.lanes.at(lane).value }

func (l *level[K]) laneMoved(from, to id) {
	l.turns.moved(from, to)
	for i := range l.records.members(*l.lane(to)) {
		l.records.at(i).value.holder = to
	}
}

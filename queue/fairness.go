package queue

import "iter"

// A level holds the keys of one priority. Each group that has keys in the level has a list of
// them, which is first in, first out, and the groups take turns.
type level[K comparable] struct {
	records *table[K, record]
	groups  table[string, list] // the records of each group; no list is empty
	turns   list                // of groups, the next to run first
	skips   int                 // dispatches that other levels have had while this one waited
}

func (l *level[K]) init(records *table[K, record]) {
	l.records = records
	l.groups = newTable[string, list](l.groupMoved)
}

func (l *level[K]) empty() bool { return l.turns.head == 0 }

// skip counts a dispatch against the level, if it has keys waiting.
func (l *level[K]) skip() {
	if !l.empty() {
		l.skips++
	}
}

func (l *level[K]) push(i id, group string) {
	g := l.groups.obtain(group, hashOf(group))
	keys := l.keysOf(g)
	if keys.head == 0 {
		l.groups.link(&l.turns, g)
	}
	l.records.link(keys, i)
	l.records.at(i).value.holder = g
}

func (l *level[K]) remove(i id) {
	g := l.records.at(i).value.holder
	keys := l.keysOf(g)
	if l.records.unlink(keys, i); keys.head != 0 {
		return
	}
	l.groups.unlink(&l.turns, g)
	l.groups.remove(g)
	if l.empty() {
		l.skips = 0
	}
}

// next returns the first key of the group whose turn it is, and the name of that group, and
// passes the turn on.
func (l *level[K]) next() (id, string) {
	g := l.groups.at(l.turns.head)
	l.turns.head, l.skips = g.next, 0
	return g.value.head, g.key
}

// all yields the keys, group by group.
func (l *level[K]) all() iter.Seq[id] {
	return func(yield func(id) bool) {
		for g := range l.groups.members(l.turns) {
			for i := range l.records.members(*l.keysOf(g)) {
				if !yield(i) {
					return
				}
			}
		}
	}
}

func (l *level[K]) keysOf(g id) *list { return &l.groups.at(g).value }

func (l *level[K]) groupMoved(from, to id) {
	l.turns.moved(from, to)
	for i := range l.records.members(*l.keysOf(to)) {
		l.records.at(i).value.holder = to
	}
}

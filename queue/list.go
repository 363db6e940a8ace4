package queue

import "iter"

// A list is a circular, doubly linked list of a table's nodes. A node is in at most one list. The zero
// value is empty.
type list struct{ head id }

// moved follows a node that the table has moved.
func (l *list) moved(from, to id) {
	if l.head == from {
		l.head = to
	}
}

// link appends node i to l.
func (t *table[K, V]) link(l *list, i id) {
	if l.head == 0 {
		l.head = i
		return
	}
	n, head := t.at(i), t.at(l.head)
	n.prev, n.next = head.prev, l.head
	t.at(head.prev).next = i
	head.prev = i
}

// unlink takes node i out of l.
func (t *table[K, V]) unlink(l *list, i id) {
	n := t.at(i)
	if n.next == i {
		l.head = 0
		return
	}
	l.moved(i, n.next)
	t.at(n.prev).next, t.at(n.next).prev = n.next, n.prev
	n.prev, n.next = i, i
}

// members yields the nodes of l, oldest first.
func (t *table[K, V]) members(l list) iter.Seq[id] {
	return func(yield func(id) bool) {
		for i := l.head; i != 0 && yield(i); {
			if i = t.at(i).next; i == l.head {
				return
			}
		}
	}
}

// backward yields the nodes of l, newest first.
func (t *table[K, V]) backward(l list) iter.Seq[id] {
	return func(yield func(id) bool) {
		for i := l.head; i != 0; {
			if i = t.at(i).prev; !yield(i) || i == l.head {
				return
			}
		}
	}
}

package queue

import "runtime"

// An index finds a table's nodes by hash, with linear probing. It always has an
// empty slot, and no empty slot lies between a slot and its home.
type index []slot

type slot struct {
	hash uint32
	id   id // zero in an empty slot
}

const minSlots = 8

// home scales hash to a position. That allows any length, and keeps slots in the
// order of their hashes, so that resizing reads and writes memory in sequence.
func (x index) home(hash uint32) int {
	return int(uint64(hash) * uint64(len(x)) >> 32)
}

func (x index) after(p int) int {
	if p++; p == len(x) {
		return 0
	}
	return p
}

// distance counts the steps from one position forward to another.
func (x index) distance(from, to int) int {
	if to < from {
		to += len(x)
	}
	return to - from
}

// crowded reports whether n slots would fill more than three quarters of x.
func (x index) crowded(n int) bool { return n > len(x)/4*3 }

// resized returns a copy that n slots would half fill.
func (x index) resized(n int) index {
	resized := make(index, max(2*n, minSlots))
	for _, s := range x {
		if s.id != 0 {
			resized.insert(s)
		}
	}
	return resized
}

func (x index) insert(s slot) {
	p := x.home(s.hash)
	for x[p].id != 0 {
		p = x.after(p)
	}
	x[p] = s
}

// delete removes s, which is present, and closes the gap.
func (x index) delete(s slot) {
	gap := x.home(s.hash)
	for x[gap] != s {
		gap = x.after(gap)
	}
	for p := x.after(gap); x[p].id != 0; p = x.after(p) {
		if x.distance(x.home(x[p].hash), p) >= x.distance(gap, p) {
			x[gap], gap = x[p], p
		}
	}
	x[gap] = slot{}
}

// deleteAll deletes the slots. It first reads each slot's home position in a loop with no
// branches, so that the processor fetches all of them from memory at the same time.
func (x index) deleteAll(slots []slot) {
	var warmed id
	for _, s := range slots {
		warmed |= x[x.home(s.hash)].id
	}
	runtime.KeepAlive(warmed)
	for _, s := range slots {
		x.delete(s)
	}
}

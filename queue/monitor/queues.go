package monitor

import (
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/reconq/reconq/internal/meter"
)

// AddQueue shows q, after the other queues, until remove is called. It turns on q's
// measurements, so earlier runs are not counted. It panics if q is nil, or its name is
// taken or is not UTF-8.
//
// remove drops q from the page and the metrics, and frees its name. It does not stop q,
// and later calls do nothing. Both functions are safe for concurrent use.
func (m *Monitor) AddQueue(q Queue) (remove func()) {
	return m.own.queues.add(q, "the queue given to AddQueue")
}

// A queueList holds queues with different names, in the order of their arrival.
type queueList struct {
	mu    sync.Mutex
	named []namedQueue
}

type namedQueue struct {
	Queue
	name string
}

// add appends q to the list. If q cannot be added, add panics with a message that refers to q as argument
// says.
func (l *queueList) add(q Queue, argument string) (remove func()) {
	if isNil(q) {
		panic(fmt.Sprintf("monitor: %s is nil", argument))
	}
	name := meter.Read(q).Name
	if !utf8.ValidString(name) {
		panic(fmt.Sprintf("monitor: the name of %s, %q, is not UTF-8", argument, name))
	}
	hasName := func(other namedQueue) bool { return other.name == name }

	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.ContainsFunc(l.named, hasName) {
		panic(fmt.Sprintf("monitor: %s and an earlier one are named %q", argument, name))
	}
	l.named = append(l.named, namedQueue{q, name})
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.named = slices.DeleteFunc(l.named, hasName)
	})
}

// all returns a copy, so that a slow search holds up no add or remove.
func (l *queueList) all() []namedQueue {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.named)
}

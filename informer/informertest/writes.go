package informertest

import (
	"fmt"
	"sync"

	"github.com/reconq/reconq/internal/apiserver"
)

// TakeWrites returns the requests to write that any client has made since the
// last call, in the order in which they ended. One that failed has its status:
//
//	create configmaps default/a
//	patch pods/status default/web: 409
//	delete nodes worker: no response
//
// It leaves out [WithObjects], garbage collection, and calls made directly on a
// fake clientset.
func (c *Cluster) TakeWrites() []string {
	c.writes.mu.Lock()
	defer c.writes.mu.Unlock()
	lines := c.writes.lines
	c.writes.lines = nil
	return lines
}

// A controller that writes in a loop never lets virtual time pass, so no timeout
// can catch it. These are the writes that one Settle allows.
const (
	maxRepeats = 5_000
	maxWrites  = 100_000
)

type writeLog struct {
	mu      sync.Mutex
	lines   []string
	observe func(line string) // during Settle
}

func (l *writeLog) add(w apiserver.Write) {
	line := w.String()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, line)
	if l.observe != nil {
		l.observe(line)
	}
}

// watchForStorm calls abandon if writes pass the limits before stop is called.
func (l *writeLog) watchForStorm(abandon func(error)) (stop func()) {
	total, repeats := 0, map[string]int{}
	l.setObserver(func(line string) {
		total++
		if repeats[line]++; repeats[line] == maxRepeats {
			abandon(fmt.Errorf("after %d times %q", maxRepeats, line))
		} else if total == maxWrites {
			abandon(fmt.Errorf("after %d writes, the last %q", maxWrites, line))
		}
	})
	return func() { l.setObserver(nil) }
}

func (l *writeLog) setObserver(observe func(string)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.observe = observe
}

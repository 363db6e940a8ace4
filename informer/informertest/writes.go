package informertest

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/reconq/reconq/internal/apiserver"
)

// TakeWrites returns the requests to write that any client has made since the
// last call, in the order in which they began. One that failed has its status:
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
	slices.SortFunc(c.writes.ended, func(a, b apiserver.Write) int { return cmp.Compare(a.Arrival, b.Arrival) })
	var lines []string
	for _, w := range c.writes.ended {
		lines = append(lines, w.String())
	}
	c.writes.ended = nil
	return lines
}

// A loop of writes that no queue slows never lets virtual time pass, so no timeout
// can catch it. These are the writes that one Settle allows.
const (
	maxRepeats = 5_000
	maxWrites  = 100_000
)

type writeLog struct {
	mu      sync.Mutex
	ended   []apiserver.Write
	observe func(line string) // called for each write during Settle; nil otherwise
}

func (l *writeLog) add(w apiserver.Write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = append(l.ended, w)
	if l.observe != nil {
		l.observe(w.String())
	}
}

// enforceLimits calls abandon if writes or time pass their limits before stop is called.
func (l *writeLog) enforceLimits(limit time.Duration, abandon func(error)) (stop func()) {
	total, repeats, commonest := 0, map[string]int{}, ""
	l.setObserver(func(line string) {
		total++
		if repeats[line]++; repeats[line] > repeats[commonest] {
			commonest = line
		}
		if repeats[line] == maxRepeats {
			abandon(fmt.Errorf("after %d times %q", maxRepeats, line))
		} else if total == maxWrites {
			abandon(fmt.Errorf("after %d writes, the last %q", maxWrites, line))
		}
	})
	timer := time.AfterFunc(limit, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if repeats[commonest] > 1 {
			abandon(fmt.Errorf("after %v and %d times %q", limit, repeats[commonest], commonest))
		} else {
			abandon(fmt.Errorf("after %v", limit))
		}
	})
	return func() {
		timer.Stop()
		l.setObserver(nil)
	}
}

func (l *writeLog) setObserver(observe func(string)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.observe = observe
}

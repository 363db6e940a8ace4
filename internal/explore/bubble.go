package explore

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A run has stalled if a turn is wanted, and none is given for this many ticks of real time.
// Counting ticks keeps a pause of the whole process from looking like a stall.
const (
	stallTick  = 100 * time.Millisecond
	stallTicks = 50
)

// execute runs one plan in a bubble of its own.
//
// To synctest, a goroutine that waits for a mutex is still busy. So if the holder of that mutex waits for a
// turn, no turn is ever given, and nothing outside the bubble can end the wait. execute then abandons the
// bubble, and the search goes on without turns.
func (s *search) execute(p plan) *outcome {
	r := &run{plan: p, clean: s.clean, names: s.names, turns: &turns{off: s.unordered}}
	r.logs = s.replay == p.id()
	ended := make(chan bool, 1)
	go func() {
		passed := false
		defer func() { ended <- passed }()
		inBubble(s.t, func(t *testing.T) { r.play(t, s.build(t)) })
		passed = true
	}()

	ticker := time.NewTicker(stallTick)
	defer ticker.Stop()
	for ticks, last := 0, 0; ticks < stallTicks; ticks++ {
		select {
		case passed := <-ended:
			if !passed {
				s.t.Fatalf("informertest: the test failed in the run with: %v", p)
			}
			return &r.out
		case <-ticker.C:
		}
		if given, wanted := r.turns.progress(); given != last || !wanted {
			ticks, last = 0, given
		}
	}
	s.t.Log("informertest: the controller seems to hold a contended mutex during a request. " +
		"Its requests are no longer put in order, so the findings may vary from one run to the next")
	s.unordered = true
	return s.execute(p)
}

// runs maps the ID of a bubble to the *run that is being played in it.
var runs sync.Map

// enterBubble lets runOfBubble find r, from the caller's bubble, until leave is called.
func (r *run) enterBubble() (leave func()) {
	id := bubbleID()
	runs.Store(id, r)
	return func() { runs.Delete(id) }
}

// runOfBubble returns the run in whose bubble the caller is, or nil.
func runOfBubble() *run {
	id := bubbleID()
	value, _ := runs.Load(id)
	if r, ok := value.(*run); ok && id != "" {
		return r
	}
	return nil
}

var bubblePattern = regexp.MustCompile(`synctest bubble \d+`)

// bubbleID returns "" outside a bubble. Go shows a goroutine's bubble only in the first line of its stack trace.
func bubbleID() string {
	var trace [128]byte
	return string(bubblePattern.Find(trace[:runtime.Stack(trace[:], false)]))
}

// inBubble is [synctest.Test], but lets f leave blocked goroutines behind, as a program that
// is about to exit may.
func inBubble(t *testing.T, f func(*testing.T)) {
	defer func() {
		if value := recover(); value != nil && !strings.Contains(fmt.Sprint(value), "blocked goroutines remain") {
			panic(value)
		}
	}()
	synctest.Test(t, f)
}

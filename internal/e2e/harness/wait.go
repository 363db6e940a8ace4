package harness

import (
	"sync"
	"testing"
	"time"
)

// Patience is how long the harness waits for anything. It outlasts a client's
// longest backoff on a busy machine.
const Patience = 90 * time.Second

const pollInterval = 50 * time.Millisecond

// Eventually calls check until it returns nil. After Patience it fails the test
// with what was awaited and check's last error.
func Eventually(tb testing.TB, what string, check func() error) {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			tb.Fatalf("waited %v until %s: %v", Patience, what, err)
		}
		time.Sleep(pollInterval)
	}
}

// atEnd calls kill when the test ends, or just before it times out: a timeout
// runs no cleanups, and would leave the test's processes behind.
func atEnd(tb testing.TB, kill func()) {
	kill = sync.OnceFunc(kill)
	tb.Cleanup(kill)
	if t, ok := tb.(*testing.T); ok {
		if deadline, ok := t.Deadline(); ok {
			timer := time.AfterFunc(time.Until(deadline)-time.Second, kill)
			tb.Cleanup(func() { timer.Stop() })
		}
	}
}

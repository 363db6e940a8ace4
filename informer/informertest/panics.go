package informertest

import (
	"sync"
	"testing"
)

// TakePanics returns the panics that reconq has recovered since the last call, in
// the handlers, filters, transforms, index functions and reconcilers of the cluster's
// clients. Each error names the object or the key, and has the stack. Any that has
// not been taken when the test ends fails it.
func (c *Cluster) TakePanics() []error { return c.panics.take() }

type panicLog struct {
	mu     sync.Mutex
	panics []error
}

func (l *panicLog) add(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.panics = append(l.panics, err)
}

func (l *panicLog) take() []error {
	l.mu.Lock()
	defer l.mu.Unlock()
	panics := l.panics
	l.panics = nil
	return panics
}

// check shows only the first panic, since a key that panics does so at every retry.
func (l *panicLog) check(t testing.TB) {
	t.Helper()
	if panics := l.take(); len(panics) > 0 {
		t.Errorf("informertest: %d panic(s) were recovered, and not taken with TakePanics; the first, in %v", len(panics), panics[0])
	}
}

package informer_test

import (
	"os"
	"testing"
)

// TestMain turns streamed lists on, as they are by default from client-go v0.35. The
// tests of plain lists have the server refuse them.
//
// The slowest tests call t.Parallel. One that measures the heap or allocations must not.
func TestMain(m *testing.M) {
	if err := os.Setenv("KUBE_FEATURE_WatchListClient", "true"); err != nil {
		panic(err)
	}
	m.Run()
}

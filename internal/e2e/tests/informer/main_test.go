package informer_test

import (
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

var modes = []harness.Mode{harness.Listing, harness.Streaming, harness.Uncached}

// The tests share these, each in a namespace and an API group of its own.
var servers = map[harness.Mode]*harness.Server{}

func TestMain(m *testing.M) {
	for _, mode := range modes {
		s, stop := harness.Share(mode)
		defer stop()
		servers[mode] = s
	}
	m.Run()
}

// eachMode runs test on a server of each mode. It is for a test of listing or watching.
func eachMode(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, servers[mode]))
		})
	}
}

// anyMode is for a test that does not care how caches are filled.
func anyMode(t *testing.T) *rig {
	t.Parallel()
	return newRig(t, servers[harness.Listing])
}

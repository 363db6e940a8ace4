package informer_test

import (
	"flag"
	"log"
	"testing"
	"time"

	"github.com/reconq/reconq/internal/e2e/harness"
)

var modes = []harness.Mode{harness.Listing, harness.Streaming, harness.Uncached}

// The tests share these, each in a namespace and an API group of its own.
var servers = map[harness.Mode]*harness.Server{}

func TestMain(m *testing.M) {
	flag.Parse()
	for _, mode := range modes {
		s, err := harness.Launch(mode)
		if err != nil {
			log.Panic(err)
		}
		defer s.Stop()
		if timeout := flag.Lookup("test.timeout").Value.(flag.Getter).Get().(time.Duration); timeout > 0 {
			defer time.AfterFunc(timeout-time.Second, s.Stop).Stop() // a timeout runs no deferred calls
		}
		servers[mode] = s
	}
	m.Run()
}

// eachMode runs test on a server of each mode.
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

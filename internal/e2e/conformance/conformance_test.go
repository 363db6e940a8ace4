// Package conformance sends the same requests to a real API server and to the
// test cluster, and compares the answers. No scenario says what to expect.
package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/e2e/harness"
)

var scenarios = []struct {
	name string
	play func(*session)
}{
	{"create", create},
	{"update", update},
	{"patch", patch},
	{"apply", apply},
	{"apply to a custom resource", applyCustom},
	{"dry run", dryRun},
	{"status", status},
	{"signing request", signingRequest},
	{"delete", deletion},
	{"finalizers", finalizers},
	{"pod deletion", podDeletion},
	{"selectors", selectors},
	{"paging", paging},
	{"watch", watching},
	{"metadata", metadataOnly},
	{"bad paths", badPaths},
	{"kinds", kinds},
}

func TestTheClusterAnswersAsARealServerDoes(t *testing.T) {
	harness.EachMode(t, func(t *testing.T, server *harness.Server) {
		c := &comparison{real: server.Config()}
		for _, scenario := range scenarios {
			for _, format := range []string{jsonType, protobufType} {
				t.Run(scenario.name+" in "+format[strings.LastIndexAny(format, "/.")+1:], func(t *testing.T) {
					c.compare(t, format, scenario.play)
				})
			}
		}
		for seed := range uint64(seeds) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				c.compare(t, protobufType, func(s *session) { randomOperations(s, seed) })
			})
		}
		t.Run("CRD life cycle", func(t *testing.T) { c.compare(t, jsonType, crdLifeCycle) })
		t.Run("discovery", func(t *testing.T) { compareDiscovery(t, server.Config()) })
		if strings.HasSuffix(t.Name(), string(harness.Streaming)) {
			t.Run("streaming list", func(t *testing.T) { c.compare(t, protobufType, streamingList) })
			t.Run("eviction", func(t *testing.T) { c.compare(t, protobufType, eviction) })
		}
	})
}

// A comparison gives each scenario a namespace of its own on one real server.
type comparison struct {
	real *rest.Config
	runs int
}

func (c *comparison) compare(t *testing.T, format string, play func(*session)) {
	t.Helper()
	c.runs++
	observe := func(cfg *rest.Config) []string {
		s := newSession(t, cfg, fmt.Sprint("run-", c.runs), format)
		play(s)
		return s.seen
	}
	want, got := observe(c.real), observe(informertest.NewCluster(t).Config())
	if len(want) == 0 {
		t.Fatal("the scenario observed nothing")
	}
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			t.Fatalf("observation %d (-real +cluster):\n%s", i, cmp.Diff(strings.Split(want[i], "\n"), strings.Split(got[i], "\n")))
		}
	}
	if len(want) != len(got) {
		t.Fatalf("%d observations of the real server, %d of the cluster", len(want), len(got))
	}
}

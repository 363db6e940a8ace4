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
	"github.com/reconq/reconq/informer/informertest/cel"
	"github.com/reconq/reconq/internal/e2e/harness"
)

type scenario struct {
	name string
	play func(*session)
}

var scenarios = []scenario{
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
	{"scale", scale},
	{"token", token},
	{"binding", binding},
	{"disruption budget", disruptionBudget},
}

// rules are the scenarios that depend on neither the encoding nor the server's mode.
var rules = []scenario{
	{"APIService", apiService},
	{"schema", customSchema},
	{"unknown fields", unknownFields},
	{"conversion webhook", conversionWebhook},
	{"names", names},
	{"invalid values", invalidValues},
	{"immutable fields", immutableFields},
	{"event selectors", eventSelectors},
	{"invalid events", invalidEvents},
	{"dropped version", droppedVersion},
	{"CEL on create", rulesOnCreate},
	{"CEL transitions", transitionRules},
	{"CEL ratcheting", ratchetedRules},
	{"webhooks", webhooks},
	{"special rights", specialRights},
}

func TestTheClusterAnswersAsARealServerDoes(t *testing.T) {
	// docs/testing.md lists where older servers answer differently.
	harness.Require(t, 34, "the behaviour that the test cluster follows")
	harness.EachMode(t, func(t *testing.T, server *harness.Server) {
		c := &comparison{real: realServer{server}}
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
			for _, rule := range rules {
				t.Run(rule.name, func(t *testing.T) { c.compare(t, jsonType, rule.play) })
			}
			for seed := range *rbacSeeds {
				t.Run(fmt.Sprint("RBAC seed ", seed), func(t *testing.T) {
					c.compare(t, jsonType, func(s *session) { randomRights(s, seed) })
				})
			}
		}
	})
}

// An apiServer is the real server or the test cluster.
type apiServer interface {
	Config() *rest.Config
	ConfigAs(namespace, account string) *rest.Config
}

type realServer struct{ *harness.Server }

func (s realServer) ConfigAs(namespace, account string) *rest.Config {
	cfg := s.Config()
	cfg.Impersonate.UserName = "system:serviceaccount:" + namespace + ":" + account
	return cfg
}

// A comparison gives each scenario a namespace of its own on one real server.
type comparison struct {
	real apiServer
	runs int
}

func (c *comparison) compare(t *testing.T, format string, play func(*session)) {
	t.Helper()
	c.runs++
	observe := func(server apiServer) []string {
		s := newSession(t, server, fmt.Sprint("run-", c.runs), format)
		play(s)
		return s.seen
	}
	cluster := informertest.NewCluster(t, cel.WithRules(), informertest.WithMutation(mutatePart), informertest.WithValidation(checkPart))
	want, got := observe(c.real), observe(cluster)
	if len(want) == 0 {
		t.Fatal("the scenario observed nothing")
	}
	for i := range min(len(want), len(got)) {
		if want[i] != got[i] {
			t.Errorf("observation %d (-real +cluster):\n%s", i, cmp.Diff(strings.Split(want[i], "\n"), strings.Split(got[i], "\n")))
		}
	}
	if len(want) != len(got) {
		t.Fatalf("%d observations of the real server, %d of the cluster", len(want), len(got))
	}
}

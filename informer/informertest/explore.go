package informertest

import (
	"context"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/apiserver"
	"github.com/reconq/reconq/internal/explore"
)

// An Actor is a client of a [Scenario]'s cluster. cfg is its own to change. It has an
// administrator's rights, unless it sets cfg.Impersonate.UserName to a name such as
// "system:serviceaccount:shop:operator". It reports trouble by its error, not to the test.
type Actor func(ctx context.Context, cfg *rest.Config) error

// A Scenario is a controller, and what its users do. Only Controller is required.
type Scenario struct {
	// Cluster describes the cluster at the start.
	Cluster []Option
	// Controller is a whole controller, on any library, which runs until ctx ends. It is
	// called again after a crash, so it must make all its own state afresh. If it returns
	// by itself, it is restarted as a kubelet would restart it.
	Controller Actor
	// Steps are what its users do, in order. No fault strikes their requests. The controller
	// settles after each, which means that it makes no write for a virtual minute. If a step
	// fails under faults, that plan is dropped and is no finding.
	Steps []Actor
	// Always must return nil after every write, a step's included.
	Always Actor
	// Finally must return nil at the end.
	Finally Actor
	// Normalize edits a copy of each object, or drops it, before end states are compared.
	Normalize func(*unstructured.Unstructured) (keep bool)
}

// A Finding is a way in which a controller goes wrong.
type Finding struct {
	// Plan is the fewest faults that cause it, in words, or "no faults".
	Plan string
	// Err says what went wrong, lists the writes, and gives a command that replays the plan
	// alone. It wraps the error of a failed Always or Finally.
	Err error
}

// findingsInFull is how many findings Explore shows with their errors.
const findingsInFull = 3

// Explore looks for the bugs that crashes, failed writes and stale caches bring out, and
// fails the test with those that it finds. A correct controller has none.
//
// It runs the scenario with no faults, and then once for each plan of faults: a crash before
// or after a write, a write that fails or loses its reply, a watch that is held back and then
// catches up or expires, and a controller that is down during a step. It tries each of those
// alone, and then some pairs. After the last step the controller has an hour with no faults.
//
// A finding is a failed Always or Finally, a panic, writes that never end, or an end state that
// differs from the clean run's. The comparison ignores versions, generations, UIDs, times,
// generated names, managedFields, and the order of conditions, finalizers and owners. Events
// and Leases are ignored altogether.
//
// Each run has a [testing/synctest] bubble of its own, so do not call Explore in one. build is
// called in each, and makes all state that outlives a crash, such as a fake cloud.
//
// RECONQ_EXPLORE_PAIRS in the environment is how many pairs are tried, 10 by default, and
// RECONQ_EXPLORE_SEED chooses them. Its default is 1, so a test always tries the same ones.
func Explore(t *testing.T, build func() Scenario) {
	t.Helper()
	for i, f := range Findings(t, build) {
		if i < findingsInFull {
			t.Errorf("informertest: finding %d: %s\n%v\n", i+1, f.Plan, f.Err)
		} else {
			t.Errorf("informertest: finding %d: %s", i+1, f.Plan)
		}
	}
}

// Findings is [Explore], but returns the findings. Plans that fail in the same way make one
// finding. It still fails the test if the scenario cannot be explored: if a step fails with
// no faults, or if two such runs end differently.
func Findings(t *testing.T, build func() Scenario) []Finding {
	t.Helper()
	if build == nil {
		t.Fatal("informertest: the function that builds the Scenario is nil")
	}
	if onVirtualTime() {
		t.Fatal("informertest: Explore makes its own synctest bubbles, and cannot be called in one")
	}
	found, err := explore.Search(t, func(t *testing.T) explore.Scenario { return build().prepare(t) })
	if err != nil {
		t.Fatalf("informertest: %v", err)
	}
	var findings []Finding
	for _, f := range found {
		findings = append(findings, Finding(f))
	}
	return findings
}

// prepare makes the scenario's cluster, for one run.
func (s Scenario) prepare(t *testing.T) explore.Scenario {
	if s.Controller == nil {
		t.Fatal("informertest: Scenario.Controller is nil")
	}
	if i := slices.IndexFunc(s.Steps, func(step Actor) bool { return step == nil }); i >= 0 {
		t.Fatalf("informertest: step %d of the Scenario is nil", i+1)
	}
	cluster := newCluster(t, apiserver.Options{Repeatable: true}, s.Cluster)
	prepared := explore.Scenario{
		Server: cluster.server, TakePanics: cluster.TakePanics,
		Controller: s.Controller, Always: s.Always, Finally: s.Finally, Normalize: s.Normalize,
	}
	for _, step := range s.Steps {
		prepared.Steps = append(prepared.Steps, step)
	}
	return prepared
}

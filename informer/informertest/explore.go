package informertest

import (
	"cmp"
	"context"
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
	// Steps are what its users do, in order. No fault strikes their requests. The next step begins
	// once the controller has made no write for a virtual minute, or after five minutes at most.
	//
	// A fault can make a step fail, as when the step waits for a controller that is down. Explore then ends
	// the faults and calls the step again, and once more an hour later. If it still fails, that is a finding.
	// A step that is called again makes no write twice: up to its last write that succeeded, its requests
	// do not reach the cluster, and get the answers that they got the first time.
	Steps []Actor
	// Background play the rest of a cluster, such as a kubelet. Each runs from the start until ctx
	// ends, and no fault strikes its requests or watches. An error counts as a step's.
	Background []Actor
	// Always must return nil after every write, whoever made it, and after each call of [Outside].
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
// alone, and then some pairs. A call of [Outside] gets a write's faults. Writes to Leases and Events
// get none, nor does one write after its fifth time in a step. After the last step the controller
// has an hour with no faults.
//
// A finding is a failed Always, Finally or step, a panic, writes that never end, a controller that
// keeps returning errors or does not stop, or an end state that differs from the clean run's. The
// comparison ignores versions, generations, UIDs, RFC 3339 times, generated names, managedFields, the
// digest that Ensure stores on a child, Events, Leases, and the order of conditions, finalizers and
// owners. Of an observedGeneration it compares only whether that equals its object's generation. It
// never shows a Secret's values.
//
// The clean run is itself a finding if a key of a reconq queue is still failing at its end, if the
// server refused every write of the controller, or if the controller wrote nothing and there is no
// Finally.
//
// Requests and watch events pass one at a time, in a fixed order, so a test gives the same findings
// in every run, unless the controller makes random choices or holds a contended mutex during a request.
// Explore notices such a mutex after five seconds, says so, and goes on without the order. The mutex
// must be made in the Controller or with the Scenario, and not be a global.
//
// Each run has a [testing/synctest] bubble of its own, so do not call Explore in one. build is
// called in each, and makes all state that outlives a crash, such as a fake cloud.
//
// RECONQ_EXPLORE_PAIRS in the environment is how many pairs are tried, 10 by default, and
// RECONQ_EXPLORE_SEED chooses them. Its default is 1, so a test always tries the same ones.
//
// A watch is held from each step or write that changes its resource, to the end of that step, the next
// or the last. The controller is down during each step, and during each two in a row.
//
// Explore cannot find:
//   - a bug that the steps do not reach, that needs three faults, or that needs a pair outside the
//     sample;
//   - damage outside the cluster that neither Always nor Finally looks at, or damage that heals before
//     the end unless Always sees it;
//   - a failure of a read, or of a call that is not wrapped in [Outside];
//   - races between goroutines, two replicas at work at once, a write that lands late, or a cache that
//     goes back in time;
//   - anything that depends on how the test cluster differs from a real one.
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
	options := apiserver.Options{Repeatable: true, Hooks: apiserver.Hooks{OnRules: warnOfRules(t)}} // It warns once for all runs.
	found, err := explore.Search(t, func(t *testing.T) explore.Scenario { return build().prepare(t, options) })
	if err != nil {
		t.Fatalf("informertest: %v", err)
	}
	var findings []Finding
	for _, f := range found {
		findings = append(findings, Finding(f))
	}
	return findings
}

// Outside runs f, a call to a system outside the cluster, and returns its error. A test's fake wraps
// each of its calls in it, under a name that is the same in every run, such as "create bucket".
//
// In [Explore], each call by the controller gets a write's faults: a crash before it and after it, a
// failure, in which f is not called, and a success whose reply is lost. After a crash Outside does not
// call f, so a dead controller's error paths clean nothing up. A call is the controller's unless ctx
// comes from another [Actor]'s. Outside Explore it only calls f.
func Outside(ctx context.Context, name string, f func() error) error {
	return explore.Outside(ctx, cmp.Or(name, "an outside call"), f)
}

// prepare makes the scenario's cluster, for one run.
func (s Scenario) prepare(t *testing.T, options apiserver.Options) explore.Scenario {
	if s.Controller == nil {
		t.Fatal("informertest: Scenario.Controller is nil")
	}
	cluster := newCluster(t, options, s.Cluster)
	return explore.Scenario{
		Server: cluster.server, TakePanics: cluster.TakePanics,
		FailingKeys: func() []error { return failingKeysOf(cluster.liveRuns()).errors() },
		Controller:  s.Controller, Always: s.Always, Finally: s.Finally, Normalize: s.Normalize,
		Steps: checkActors(t, "step", s.Steps), Background: checkActors(t, "Background", s.Background),
	}
}

func checkActors(t *testing.T, name string, actors []Actor) (checked []explore.Actor) {
	for i, actor := range actors {
		if actor == nil {
			t.Fatalf("informertest: %s %d of the Scenario is nil", name, i+1)
		}
		checked = append(checked, actor)
	}
	return checked
}

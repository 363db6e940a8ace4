package explore_test

import (
	"strings"
	"testing"

	"github.com/reconq/reconq/informer/informertest"
)

// bugs has, for each bug, the plan of its finding and a part of the error.
var bugs = map[string]struct {
	scenario  func(c *cloud, buggy bool) informertest.Scenario
	plan, err string
}{
	"a clean-up that needs to see the delete": {cleanUpNeedsTheDelete,
		"the controller is down during step 2",
		"the cloud has the buckets [a], want []"},
	"an outside ID saved after it is made": {idSavedAfterItIsMade,
		`the controller crashes before "patch buckets/status default/a" in step 1`,
		"the cloud has the buckets [a a], want [a]"},
	"a status written before the work": {statusBeforeTheWork,
		`the controller crashes after "patch buckets/status default/a" in step 1`,
		"the cloud has the buckets [], want [a]"},
	"a finalizer removed before the clean-up": {finalizerRemovedFirst,
		`the controller crashes after "patch buckets default/a" in step 2`,
		"the cloud has the buckets [a], want []"},
	"a create repeated after a lost reply": {createRepeatedAfterALostReply,
		`"create configmaps default" in step 1 lands, but its reply is lost`,
		"ConfigMap default/a-keys-*: there are 2, want 1"},
	"a delete by name of a re-created object": {deleteByName,
		"the watch of configmaps is held from step 1 to the end of step 2, and then catches up",
		"ConfigMap default/notes is missing"},
	"a decision on a cache that lags another": {cacheThatLagsAnother,
		"the watch of buckets is held from step 1 to the end of step 1, and then catches up",
		"ConfigMap default/a is missing"},
	"a missed intermediate state": {missedState,
		"the controller is down from step 1 to the end of step 2",
		"Bucket.example.com default/a: .status.wipes is absent, want 1"},
	"an ignored error": {errorIgnored,
		`"create configmaps default/new" in step 1 fails`,
		"Always failed: there is no ConfigMap"},
	"a panic on an error path": {panicOnAnErrorPath,
		`the controller crashes before "patch buckets/status default/a" in step 1`,
		"key default/a: panic: runtime error: invalid memory address"},
	"memory that a crash loses": {memoryLostInACrash,
		`the controller crashes after "create configmaps default/a" in step 1`,
		"writes never end"},
	"an observedGeneration that a crash leaves behind": {generationLeftBehind,
		`the controller crashes before "patch buckets/status default/a" (number 2) in step 1`,
		".status.observedGeneration is behind, want current"},
	"damage that a later step trips over": {stepTripsOverTheDamage,
		`the controller crashes before "create configmaps default/a" in step 1`,
		"step 2, even after the faults had ended, failed: "},

	"a crash between two cloud calls": {crashBetweenTwoCalls,
		`the controller crashes before "tag disk" in step 1`,
		"the cloud has the buckets [a untagged], want [a]"},
	"a cloud create repeated after its reply was lost": {callRepeatedAfterALostReply,
		`"create disk" in step 1 lands, but its reply is lost`,
		"the cloud has the buckets [a a], want [a]"},
	"a clean-up that only an error path does": {cleanUpOnlyOnAnErrorPath,
		`the controller crashes before "copy disk" in step 1`,
		"the cloud has the buckets [a scratch], want [a]"},
	"a failed lookup taken for an absence": {failedLookupTakenForAbsence,
		`"find disk" in step 2 fails`,
		"the cloud has the buckets [a], want []"},
	"a task that cannot bear a restart": {taskCannotBearARestart,
		`the controller crashes before "patch buckets/status default/a" in step 1`,
		"the cloud has the buckets [backup backup], want [backup]"},
}

func builder(scenario func(*cloud, bool) informertest.Scenario, buggy bool) func() informertest.Scenario {
	return func() informertest.Scenario { return scenario(newCloud(), buggy) }
}

func TestEachBugIsFoundWithItsFewestFaults(t *testing.T) {
	t.Setenv("RECONQ_EXPLORE_PAIRS", "0") // Each needs only one.
	for name, bug := range bugs {
		t.Run(name, func(t *testing.T) {
			findings := informertest.Findings(t, builder(bug.scenario, true))
			if len(findings) != 1 || findings[0].Plan != bug.plan || !strings.Contains(findings[0].Err.Error(), bug.err) {
				t.Errorf("got the findings %v\nwant one: %s, with %q", findings, bug.plan, bug.err)
			}
		})
	}
}

func TestNoCorrectedTwinHasAFinding(t *testing.T) {
	for name, bug := range bugs {
		t.Run(name, func(t *testing.T) { informertest.Explore(t, builder(bug.scenario, false)) })
	}
}

func TestABugThatNeedsTwoFaultsIsFoundAmongThePairs(t *testing.T) {
	t.Setenv("RECONQ_EXPLORE_PAIRS", "1000")
	const want = `"create configmaps default/a" in step 1 fails; then "create configmaps default/a" (number 2) in step 1 fails`
	if findings := informertest.Findings(t, builder(givesUpTooSoon, true)); len(findings) != 1 || findings[0].Plan != want {
		t.Errorf("got the findings %v\nwant one: %s", findings, want)
	}
	informertest.Explore(t, builder(givesUpTooSoon, false))
}

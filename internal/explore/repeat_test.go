package explore_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

var repeatEveryBug = flag.Bool("repeat-every-bug", false, "also explore each of the buggy controllers 20 times")

// racingWorkers leaks both buckets in a crash if both workers are before their writes, and
// otherwise one. So its findings show the order in which the workers ran.
func racingWorkers() informertest.Scenario {
	c := newCloud()
	return informertest.Scenario{
		Cluster: cluster(bucket("a"), bucket("b")),
		Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
			if b.Status.Ready {
				return nil
			}
			c.create(b.Name)
			return errOf(o.buckets.ModifyStatus(ctx, b, func(b *Bucket) { b.Status.Ready = true }))
		}), queue.WithWorkers(2)),
		Finally: c.has("a", "b"),
	}
}

func TestTheSameSeedGivesTheSameFindings(t *testing.T) {
	builders := map[string]func() informertest.Scenario{"racing workers": racingWorkers}
	if *repeatEveryBug {
		for name, bug := range bugs {
			builders[name] = builder(bug.scenario, true)
		}
	} else {
		t.Setenv("RECONQ_EXPLORE_PAIRS", "2")
	}
	for name, build := range builders {
		t.Run(name, func(t *testing.T) {
			first := informertest.Findings(t, build)
			if len(first) == 0 {
				t.Fatal("there are no findings")
			}
			for range 19 {
				if diff := cmp.Diff(fmt.Sprint(first), fmt.Sprint(informertest.Findings(t, build))); diff != "" {
					t.Fatalf("the findings changed (-first +later):\n%s", diff)
				}
			}
		})
	}
}

// TestThatFails is run by the test below, in a process of its own.
func TestThatFails(t *testing.T) {
	if os.Getenv("EXPLORE_TEST_CHILD") == "" {
		t.Skip("it is meant to fail")
	}
	for name, build := range map[string]func() informertest.Scenario{
		"one fault (it's odd)": builder(idSavedAfterItIsMade, true),
		"two faults":           builder(givesUpTooSoon, true),
	} {
		t.Run(name, func(t *testing.T) {
			informertest.Explore(t, func() informertest.Scenario {
				fmt.Println("a run begins")
				return build()
			})
		})
	}
}

// failingCommand runs a go test command in a shell, with this binary in place of a new build.
func failingCommand(t *testing.T, command string) string {
	t.Helper()
	dir := t.TempDir()
	const standIn = "#!/bin/sh\n" +
		`[ "$1 $2 $4" = "test -run github.com/reconq/reconq/internal/explore" ] && exec "$EXPLORE_TEST_CHILD" -test.run "$3"`
	if err := os.WriteFile(dir+"/go", []byte(standIn), 0o700); err != nil {
		t.Fatal(err)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
	cmd.Env = append(os.Environ(), "PATH="+dir, "EXPLORE_TEST_CHILD="+self)
	out, err := cmd.CombinedOutput()
	if err == nil {
		t.Fatalf("%s passed:\n%s", command, out)
	}
	return string(out)
}

func TestThePrintedCommandReplaysOneFindingAlone(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	finding := regexp.MustCompile(`(?s)finding 1: (.*?(RECONQ_EXPLORE_PLAN=[^\n]*))`)
	// A replay has two clean runs, and one more for each fault.
	for test, c := range map[string]struct{ pairs, runs int }{"one": {0, 3}, "two": {40, 4}} {
		out := failingCommand(t, fmt.Sprintf("RECONQ_EXPLORE_PAIRS=%d go test -run ^TestThatFails/%s github.com/reconq/reconq/internal/explore", c.pairs, test))
		found := finding.FindStringSubmatch(out)
		if found == nil {
			t.Fatalf("there is no finding in:\n%s", out)
		}
		replayed := failingCommand(t, found[2])
		if !strings.Contains(replayed, found[0]) || strings.Contains(replayed, "finding 2") || strings.Count(replayed, "a run begins") != c.runs {
			t.Errorf("got:\n%s\nwant %d runs, and only:\n%s", replayed, c.runs, found[0])
		}
		if logged := "Giving up until the next change"; test == "two" && (!strings.Contains(replayed, logged) || strings.Contains(out, logged)) {
			t.Errorf("only the replay should have the controller's log:\n%s\n%s", out, replayed)
		}
	}
}

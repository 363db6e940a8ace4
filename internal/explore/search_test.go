package explore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/apiserver"
	"github.com/reconq/reconq/internal/explore"
	"github.com/reconq/reconq/queue"
)

var errBroken = errors.New("broken")

func broken(context.Context, *rest.Config) error { return errBroken }

func passes(context.Context, *rest.Config) error { return nil }

func ignoringErrors(actor informertest.Actor) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		_ = actor(ctx, cfg)
		return nil
	}
}

func findingsOf(t *testing.T, s informertest.Scenario) []informertest.Finding {
	t.Helper()
	return informertest.Findings(t, func() informertest.Scenario { return s })
}

func TestAFailureWithNoFaultsIsTheOnlyFinding(t *testing.T) {
	panics := func(context.Context, *rest.Config) error { panic("boom") }
	for want, scenario := range map[string]informertest.Scenario{
		"Controller failed: broken":      {Controller: broken},
		"Always failed: broken":          {Controller: idle, Steps: steps(create(configMap("a"))), Always: broken},
		"Finally failed: broken":         {Controller: idle, Finally: broken},
		"the controller wrote nothing":   {Controller: idle, Steps: steps(create(configMap("a")))},
		"the server refused every write": {Controller: once(ignoringErrors(create(configMap("Not A Name")))), Finally: passes},
		`an hour after the last step, queue "buckets": key default/a is failing: `: {
			Cluster: cluster(bucket("a")), Finally: passes,
			Controller: controller(whileItExists(func(ctx context.Context, o *operator, b *Bucket) error {
				return errors.Join(ensureMap(ctx, o, b.Name), ensureMap(ctx, o, "Not A Name"))
			})),
		},
		"Controller panicked: boom\n":   {Controller: panics},
		"step 2 panicked: boom\n":       {Controller: idle, Steps: steps(create(configMap("a")), panics)},
		"the controller's writes never": {Controller: writing(deleteForEver)},
		"Controller failed: creating configmaps": {Controller: func(ctx context.Context, cfg *rest.Config) error {
			cfg.Impersonate.UserName = "system:serviceaccount:default:has-no-role"
			return once(create(configMap("a")))(ctx, cfg)
		}},
	} {
		got := findingsOf(t, scenario)
		if len(got) != 1 || got[0].Plan != "no faults" || !strings.HasPrefix(got[0].Err.Error(), want) {
			t.Errorf("got %v, want only %q with no faults", got, want)
		} else if strings.HasSuffix(want, "broken") && !errors.Is(got[0].Err, errBroken) {
			t.Errorf("%v does not wrap the Actor's error", got[0].Err)
		}
	}
}

func deleteForEver(ctx context.Context, w *informer.Writer[*corev1.ConfigMap]) error {
	for ctx.Err() == nil {
		_ = w.Delete(ctx, configMap("a"))
	}
	return nil
}

func TestAScenarioThatCannotBeExploredIsAnError(t *testing.T) {
	for want, c := range map[string]struct {
		scenario        explore.Scenario
		variable, value string
	}{
		"with no faults, step 1 failed: broken":                                       {scenario: explore.Scenario{Controller: idle, Steps: []explore.Actor{broken}}},
		"with no faults, Background 1 failed: broken":                                 {scenario: explore.Scenario{Controller: idle, Background: []explore.Actor{broken}}},
		"Normalize leave out what may vary:\n    ConfigMap default/a: .data.token is": {scenario: explore.Scenario{Controller: once(createRandom)}},
		`RECONQ_EXPLORE_PAIRS="-1": want a whole number`:                              {variable: "RECONQ_EXPLORE_PAIRS", value: "-1"},
		"has no such plan": {explore.Scenario{Controller: idle, Finally: passes}, "RECONQ_EXPLORE_PLAN", "0badc0de"},
	} {
		t.Run(want, func(t *testing.T) {
			if c.variable != "" {
				t.Setenv(c.variable, c.value)
			}
			findings, err := explore.Search(t, func(t *testing.T) explore.Scenario {
				server, err := apiserver.New(apiserver.Options{})
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(server.Close)
				none := func() []error { return nil }
				c.scenario.Server, c.scenario.TakePanics, c.scenario.FailingKeys = server, none, none
				return c.scenario
			})
			if len(findings) > 0 || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v and the error %v", findings, err)
			}
		})
	}
}

func TestACrashedControllerIsAbortedAndCutOffBeforeItsSuccessorStarts(t *testing.T) {
	t.Setenv("RECONQ_EXPLORE_PAIRS", "0")
	crashes := 0
	informertest.Explore(t, func() informertest.Scenario {
		running := false
		return informertest.Scenario{Controller: func(ctx context.Context, cfg *rest.Config) error {
			if running {
				panic("its predecessor has not returned")
			}
			running = true
			defer func() { running = false }()
			if err := once(create(configMap("a")))(ctx, cfg); ctx.Err() == nil {
				return err
			}
			if !errors.Is(context.Cause(ctx), queue.ErrAbort) {
				panic(context.Cause(ctx))
			}
			crashes++
			time.Sleep(30 * time.Second)
			return create(configMap("from-the-grave"))(context.WithoutCancel(ctx), cfg)
		}, Finally: writing(func(ctx context.Context, w *informer.Writer[*corev1.ConfigMap]) error {
			all, err := w.ListLive(ctx, "default", nil)
			if len(all) != 1 {
				return errors.Join(err, fmt.Errorf("there are %d ConfigMaps", len(all)))
			}
			return nil
		})}
	})
	// Each of two clean runs and four plans ends in the same way as a crash.
	if want := 6 + 2; crashes != want {
		t.Errorf("%d crashes, want %d", crashes, want)
	}
}

func TestAControllerThatDoesNotStopIsAFinding(t *testing.T) {
	got := findingsOf(t, informertest.Scenario{
		Controller: func(context.Context, *rest.Config) error { select {} },
		Steps:      steps(create(configMap("a"))),
		Finally:    passes,
	})
	if len(got) != 1 || !strings.Contains(got[0].Err.Error(), "Controller has not returned 10m0s after its context ended") {
		t.Errorf("got %v", got)
	}
}

func TestAHeldWatchEndsAfterAHundredWrites(t *testing.T) {
	t.Setenv("RECONQ_EXPLORE_PAIRS", "0")
	most := 0
	informertest.Explore(t, func() informertest.Scenario {
		s, writes := correct["one that fights the garbage collector until it hears of a delete"], 0
		s.Always = func(context.Context, *rest.Config) error {
			writes++
			most = max(most, writes)
			return nil
		}
		return s
	})
	if most < 100 || most > 110 {
		t.Errorf("the longest run had %d writes, want a few more than 100", most)
	}
}

func TestAPairIsShrunkToTheFaultThatMatters(t *testing.T) {
	t.Setenv("RECONQ_EXPLORE_PAIRS", "1000")
	got := informertest.Findings(t, func() informertest.Scenario {
		starts := 0
		return informertest.Scenario{
			Controller: once(writing(func(ctx context.Context, w *informer.Writer[*corev1.ConfigMap]) error {
				starts++
				_, err := w.Create(ctx, configMap("a"))
				if err == nil || apierrors.IsAlreadyExists(err) {
					_, _ = w.Create(ctx, configMap("b")) // The bug is to ignore this error.
				}
				return err
			})),
			// The error differs after an earlier crash, so such a pair does not fail in the same way.
			Finally: writing(func(ctx context.Context, w *informer.Writer[*corev1.ConfigMap]) error {
				if b, _ := w.GetLive(ctx, keyOf("b")); b == nil {
					return fmt.Errorf("b is missing after %d starts", starts)
				}
				return nil
			}),
		}
	})
	const want = `"create configmaps default/b" in the start-up fails`
	plans := map[string]bool{}
	for _, f := range got {
		plans[f.Plan] = true
	}
	if len(plans) != 1 || !plans[want] {
		t.Errorf("got %v, want only %s", plans, want)
	}
}

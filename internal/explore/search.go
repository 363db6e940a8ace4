// Package explore is the engine behind informertest.Explore. It runs a scenario once
// for each plan of faults, and compares each run with a clean one.
//
//	search -> plans -> run -> transport -> turns -> the server
//
// A [run] plays the steps, keeps the controller alive and injects the plan's faults in
// the controller's transport, and in its calls of [Outside]. [turns] lets one request or event
// pass at a time, so that a plan does the same whenever it is run.
package explore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/apiserver"
)

// An Actor is a client of the cluster.
type Actor = func(context.Context, *rest.Config) error

// A Scenario is informertest's, with its cluster made.
type Scenario struct {
	Server                  *apiserver.Server
	TakePanics, FailingKeys func() []error

	Controller, Always, Finally Actor
	Steps, Background           []Actor
	Normalize                   func(*unstructured.Unstructured) (keep bool)
}

// A Finding is a plan under which the controller goes wrong.
type Finding struct {
	Plan string
	Err  error
}

// A search is one exploration of a scenario.
type search struct {
	t *testing.T
	// build is called in each run's bubble, with the bubble's T.
	build func(*testing.T) Scenario
	settings

	unordered bool            // Requests do not take turns, since that has stalled a run.
	names     map[string]bool // the names of the objects that the first clean run wrote
	clean     *outcome
	findings  []Finding
	causes    map[string]bool // the text of each failure that has been reported
}

// Search returns one finding for each way in which the controller fails. The error says
// why the scenario cannot be explored.
func Search(t *testing.T, build func(*testing.T) Scenario) ([]Finding, error) {
	t.Helper()
	settings, err := readSettings()
	if err != nil {
		return nil, err
	}
	s := &search{t: t, build: build, settings: settings, causes: map[string]bool{}}
	if err := s.runClean(); err != nil || len(s.findings) > 0 {
		return s.findings, err
	}
	if s.replay != "" {
		err = s.runOnly(s.replay)
	} else {
		s.runAll()
	}
	return s.findings, err
}

// runClean makes the run that all others are compared with, and checks that it repeats.
func (s *search) runClean() error {
	var runs [2]*outcome
	for i := range runs {
		out := s.execute(nil)
		if errors.As(out.err, new(stepError)) {
			return fmt.Errorf("with no faults, %w\n\n%s", out.err, out.history)
		}
		if out.err != nil {
			s.report(nil, out)
			return nil //nolint:nilerr // The failure is a finding, and no fault of the scenario.
		}
		runs[i] = out
		if i == 0 {
			s.names = out.names
		}
	}
	if diff := compare(runs[0].state, runs[1].state); diff != "" {
		return errors.New("two runs with no faults end differently. Have Scenario.Normalize leave out what may vary:" + diff)
	}
	s.clean = runs[1]
	return nil
}

// runAll tries every single fault. It then tries pairs, in which the first fault did no harm alone, and the
// second fault strikes later in the first fault's run.
func (s *search) runAll() {
	s.t.Helper()
	singles, harmful := faultsAt(s.clean.visits, s.clean), map[fault]bool{}
	var pairs []plan
	for _, f := range singles {
		if out := s.try(plan{f}); out.err != nil {
			harmful[f.untimed()] = true
			s.report(plan{f}, out)
		} else {
			pairs = sample(append(pairs, pairsOf(f, out)...), s.seed, s.pairs)
		}
	}
	for _, pair := range pairs {
		// If the second fault is harmful alone, it has been reported already, so the pair is not.
		if out := s.try(pair); out.err != nil && !harmful[pair[1].untimed()] {
			s.report(pair, out)
		}
	}
	s.t.Logf("informertest: tried %d single faults and %d pairs with seed %d", len(singles), len(pairs), s.seed)
}

// runOnly finds the plan that has an ID as runAll would, and tries it alone.
func (s *search) runOnly(id string) error {
	candidates := []plan{nil}
	for _, f := range faultsAt(s.clean.visits, s.clean) {
		candidates = append(candidates, plan{f})
		if f.begins(id) {
			candidates = append(candidates, pairsOf(f, s.try(plan{f}))...)
		}
	}
	i := slices.IndexFunc(candidates, func(p plan) bool { return p.id() == id })
	if i < 0 {
		return fmt.Errorf("%s=%s: this scenario has no such plan. It or its controller may have changed", planVariable, id)
	}
	if out := s.try(candidates[i]); out.err != nil {
		s.report(candidates[i], out)
	}
	return nil
}

// try runs a plan, and judges it by the clean run.
func (s *search) try(p plan) *outcome {
	out := s.execute(p)
	if out.err == nil {
		out.err = out.judge(s.clean)
	}
	return out
}

// report adds a finding, unless an earlier plan has failed in the same way.
func (s *search) report(p plan, out *outcome) {
	if s.causes[out.err.Error()] {
		return
	}
	s.causes[out.err.Error()] = true
	s.findings = append(s.findings, Finding{
		Plan: p.String(),
		Err:  fmt.Errorf("%w\n\n%s\n\nTo replay it alone, with the controller's log:\n    %s", out.err, out.history, replayCommand(s.t, p)),
	})
}

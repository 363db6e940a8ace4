package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

// as makes a step of something that a user does.
func as(act func(user, context.Context) error) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		u, err := newUser(cfg)
		if err != nil {
			return err
		}
		return act(u, ctx)
	}
}

func patching(patch string) informertest.Actor {
	return as(func(u user, ctx context.Context) error { return u.patch(ctx, patch) })
}

func deleting(policy metav1.DeletionPropagation) informertest.Actor {
	return as(func(u user, ctx context.Context) error {
		return u.gateways.Delete(ctx, newGateway(), informer.Propagation(policy))
	})
}

// scenario creates the Gateway edge, takes the steps, and must end in the state that want describes.
func scenario(want string, steps ...informertest.Actor) func() informertest.Scenario {
	return func() informertest.Scenario {
		return informertest.Scenario{
			Cluster: []informertest.Option{manifests},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:" + name
				return reconq.Run(ctx, cfg, name, new(options).setup, informer.WithScheme(newScheme()))
			},
			Steps: append([]informertest.Actor{as(user.create)}, steps...),
			Finally: as(func(u user, ctx context.Context) error {
				got, err := u.describe(ctx)
				if err == nil && got != want {
					return errors.New(got)
				}
				return err
			}),
		}
	}
}

var change = scenario("generation 2 is Applied; ServiceAccount; Deployment of proxy:2", patching(`{"spec": {"image": "proxy:2", "ports": null}}`))

func TestAChangeSurvivesFaults(t *testing.T) { informertest.Explore(t, change) }

func TestThePodsOutlastTheServiceThroughFaults(t *testing.T) {
	informertest.Explore(t, func() informertest.Scenario {
		s := scenario("nothing", deleting(metav1.DeletePropagationBackground))()
		s.Always = as(func(u user, ctx context.Context) error {
			got, err := u.describe(ctx)
			if strings.Contains(got, "Service on") && !strings.Contains(got, "Deployment") {
				return errors.New(got)
			}
			return err
		})
		return s
	})
}

// BenchmarkExplore tries all the single faults of a Gateway's creation and change.
func BenchmarkExplore(b *testing.B) {
	b.Setenv("RECONQ_EXPLORE_PAIRS", "0")
	var plans int
	// Only a test can make a synctest bubble, so this runs one.
	tests := []testing.InternalTest{{Name: "Explore", F: func(t *testing.T) {
		informertest.Explore(t, func() informertest.Scenario {
			plans++
			return change()
		})
	}}}
	for b.Loop() {
		if !testing.RunTests(func(_, _ string) (bool, error) { return true, nil }, tests) {
			b.FailNow()
		}
	}
	b.ReportMetric(float64(plans)/float64(b.N), "plans/op")
	b.ReportMetric(float64(b.Elapsed().Milliseconds())/float64(plans), "ms/plan")
}

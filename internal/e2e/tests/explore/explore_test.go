// Package explore_test runs informertest.Explore on controllers that are built on
// controller-runtime. It needs no real server.
package explore_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconq/reconq/informer/informertest"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(klog.Logger{})
	os.Exit(m.Run())
}

// manager reconciles each ConfigMap, and wakes it for the Secrets that it owns.
func manager(f func(context.Context, client.Client, *corev1.ConfigMap) error) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		mgr, err := ctrl.NewManager(cfg, ctrl.Options{
			Controller: config.Controller{SkipNameValidation: new(true)},
			Metrics:    metricsserver.Options{BindAddress: "0"},
			Logger:     klog.FromContext(ctx),
		})
		if err != nil {
			return err
		}
		c := mgr.GetClient()
		err = ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).
			Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
				var cm corev1.ConfigMap
				if err := c.Get(ctx, req.NamespacedName, &cm); err != nil {
					return ctrl.Result{}, client.IgnoreNotFound(err)
				}
				return ctrl.Result{}, f(ctx, c, &cm)
			}))
		if err != nil {
			return err
		}
		return mgr.Start(ctx)
	}
}

func withClient(f func(context.Context, client.Client) error) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		c, err := client.New(cfg, client.Options{})
		if err != nil {
			return err
		}
		return f(ctx, c)
	}
}

func scenarioOf(controller informertest.Actor) informertest.Scenario {
	return informertest.Scenario{
		Controller: controller,
		Steps: []informertest.Actor{withClient(func(ctx context.Context, c client.Client) error {
			return c.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}})
		})},
		Finally: withClient(func(ctx context.Context, c client.Client) error {
			var secrets corev1.SecretList
			if err := c.List(ctx, &secrets); err != nil || len(secrets.Items) == 1 {
				return err
			}
			return fmt.Errorf("there are %d Secrets", len(secrets.Items))
		}),
	}
}

func createSecret(ctx context.Context, c client.Client, owner *corev1.ConfigMap, generateName bool) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: owner.Namespace, Name: owner.Name}}
	if generateName {
		secret.Name, secret.GenerateName = "", owner.Name+"-"
	}
	if err := ctrl.SetControllerReference(owner, secret, c.Scheme()); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(c.Create(ctx, secret))
}

func setPhase(ctx context.Context, c client.Client, cm *corev1.ConfigMap, phase string) error {
	if cm.Annotations["phase"] == phase {
		return nil
	}
	metav1.SetMetaDataAnnotation(&cm.ObjectMeta, "phase", phase)
	return c.Update(ctx, cm)
}

// trustsItsCache creates a Secret whenever its cache has none. With a generated name, nothing
// stops it from doing so twice.
func trustsItsCache(buggy bool) informertest.Actor {
	return manager(func(ctx context.Context, c client.Client, cm *corev1.ConfigMap) error {
		var secrets corev1.SecretList
		if err := c.List(ctx, &secrets); err != nil {
			return err
		}
		if len(secrets.Items) == 0 {
			if err := createSecret(ctx, c, cm, buggy); err != nil {
				return err
			}
		}
		return setPhase(ctx, c, cm, "Done")
	})
}

// neverResumes takes the phase Working to mean that somebody is at work.
func neverResumes(buggy bool) informertest.Actor {
	return manager(func(ctx context.Context, c client.Client, cm *corev1.ConfigMap) error {
		if phase := cm.Annotations["phase"]; phase == "Done" || phase == "Working" && buggy {
			return nil
		}
		if err := setPhase(ctx, c, cm, "Working"); err != nil {
			return err
		}
		if err := createSecret(ctx, c, cm, false); err != nil {
			return err
		}
		return setPhase(ctx, c, cm, "Done")
	})
}

func TestEachBugIsFoundAndItsTwinHasNoFinding(t *testing.T) {
	for name, bug := range map[string]struct {
		controller func(buggy bool) informertest.Actor
		plan, err  string
	}{
		"a cache that lacks its own write": {trustsItsCache,
			`the watch of secrets is held from "create secrets default" in step 1 to the end of step 1, and then catches up`,
			"there are 2 Secrets"},
		"work that is never resumed": {neverResumes,
			`the controller crashes before "create secrets default/a" in step 1`,
			"there are 0 Secrets"},
	} {
		t.Run(name, func(t *testing.T) {
			findings := informertest.Findings(t, func() informertest.Scenario { return scenarioOf(bug.controller(true)) })
			if len(findings) == 0 || findings[0].Plan != bug.plan || !strings.Contains(findings[0].Err.Error(), bug.err) {
				t.Errorf("got the findings %v\nwant first: %s, with %q", findings, bug.plan, bug.err)
			}
			informertest.Explore(t, func() informertest.Scenario { return scenarioOf(bug.controller(false)) })
		})
	}
}

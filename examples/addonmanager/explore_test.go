package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

// The scenario prunes one object, and gives a binding a new roleRef, which takes two writes.
func TestNoFaultLeavesAnEditHalfDone(t *testing.T) {
	informertest.Explore(t, func() informertest.Scenario {
		// The period never comes, so it cannot make up for a lost event.
		o := options{dir: t.TempDir(), id: "addons", period: 24 * time.Hour, settle: 25 * time.Second}
		return informertest.Scenario{
			Cluster: []informertest.Option{informertest.WithFiles("rbac.yaml", "testdata/applied.yaml")},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:addonmanager"
				return reconq.Run(ctx, cfg, "addonmanager", o.setup)
			},
			Steps: []informertest.Actor{func(context.Context, *rest.Config) error {
				return os.WriteFile(filepath.Join(o.dir, "a.yaml"), []byte(binding("two")), 0o600)
			}},
			Finally: isReboundAndPruned,
		}
	})
}

func isReboundAndPruned(ctx context.Context, cfg *rest.Config) error {
	kube := kubernetes.NewForConfigOrDie(cfg)
	b, err := kube.RbacV1().RoleBindings("default").Get(ctx, "b", metav1.GetOptions{})
	if err != nil {
		return err
	}
	left, err := kube.CoreV1().ConfigMaps("default").List(ctx, metav1.ListOptions{})
	if err == nil && (b.RoleRef.Name != "two" || len(left.Items) > 0) {
		return fmt.Errorf("the role is %s, and %d ConfigMaps are left", b.RoleRef.Name, len(left.Items))
	}
	return err
}

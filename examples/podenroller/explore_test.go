package main

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func TestNoFaultLeavesAWrongEnrolment(t *testing.T) {
	informertest.Explore(t, func() informertest.Scenario {
		o := options{"here", filepath.Join(t.TempDir(), "state.json")}
		return informertest.Scenario{
			Cluster: []informertest.Option{
				informertest.WithFiles("rbac.yaml"),
				informertest.WithObjects(newNode("here"), newNamespace("shop", "true"), newPod("shop", "db"), newPod("shop", "web")),
			},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:podenroller"
				return reconq.Run(ctx, cfg, "podenroller", o.setup)
			},
			Steps: []informertest.Actor{
				func(ctx context.Context, cfg *rest.Config) error {
					return coreclient.NewForConfigOrDie(cfg).Pods("shop").Delete(ctx, "db", *metav1.NewDeleteOptions(0))
				},
				func(ctx context.Context, cfg *rest.Config) error {
					pods := coreclient.NewForConfigOrDie(cfg).Pods("shop")
					if err := pods.Delete(ctx, "web", *metav1.NewDeleteOptions(0)); err != nil {
						return err
					}
					_, err := pods.Create(ctx, newPod("shop", "web"), metav1.CreateOptions{})
					return err
				},
			},
			Finally: func(ctx context.Context, cfg *rest.Config) error {
				web, err := coreclient.NewForConfigOrDie(cfg).Pods("shop").Get(ctx, "web", metav1.GetOptions{})
				if err != nil {
					return err
				}
				enrolled, err := stateFile(o.stateFile).List(ctx)
				if err == nil && (len(enrolled) != 1 || enrolled[enrolmentOf(web).key()].UID != web.UID) {
					err = fmt.Errorf("%v are enrolled, want only the second web", enrolled)
				}
				return err
			},
		}
	})
}

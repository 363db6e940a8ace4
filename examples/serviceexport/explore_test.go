package main

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func TestNoFaultLeavesAWrongExport(t *testing.T) {
	informertest.Explore(t, func() informertest.Scenario {
		return informertest.Scenario{
			Cluster: []informertest.Option{
				informertest.WithFiles("rbac.yaml", "demo-crd.yaml"),
				informertest.WithObjects(newService("shop", "db"), newService("shop", "web")),
			},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:serviceexport"
				return reconq.Run(ctx, cfg, "serviceexport", new(options).setup)
			},
			Steps: []informertest.Actor{
				func(ctx context.Context, cfg *rest.Config) error {
					patch := []byte(`{"metadata": {"labels": {"` + excludeLabel + `": "true"}}}`)
					_, err := coreclient.NewForConfigOrDie(cfg).Services("shop").Patch(ctx, "db", types.MergePatchType, patch, metav1.PatchOptions{})
					return err
				},
				func(ctx context.Context, cfg *rest.Config) error {
					services := coreclient.NewForConfigOrDie(cfg).Services("shop")
					if err := services.Delete(ctx, "web", metav1.DeleteOptions{}); err != nil {
						return err
					}
					_, err := services.Create(ctx, newService("shop", "web"), metav1.CreateOptions{})
					return err
				},
			},
			Finally: func(ctx context.Context, cfg *rest.Config) error {
				list, err := dynamic.NewForConfigOrDie(cfg).Resource(beta).List(ctx, metav1.ListOptions{})
				if err == nil && (len(list.Items) != 1 || list.Items[0].GetName() != "web") {
					err = fmt.Errorf("want only web's export, got %v", list.Items)
				}
				return err
			},
		}
	})
}

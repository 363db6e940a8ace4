package main

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func patchingNode(patch string, subresources ...string) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		_, err := coreclient.NewForConfigOrDie(cfg).Nodes().Patch(ctx, "n", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
		return err
	}
}

func TestNoFaultLeavesALabelWrong(t *testing.T) {
	informertest.Explore(t, func() informertest.Scenario {
		return informertest.Scenario{
			Cluster: []informertest.Option{informertest.WithFiles("rbac.yaml"), informertest.WithObjects(newNode())},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:nodelabels"
				return reconq.Run(ctx, cfg, "nodelabels", new(options).setup)
			},
			Steps: []informertest.Actor{
				patchingNode(`{"metadata":{"labels":{"kubernetes.io/os":"windows"}}}`),
				patchingNode(`{"status":{"phase":"Running"}}`, "status"),
				patchingNode(`{"metadata":{"labels":{"beta.kubernetes.io/os":null}}}`),
			},
			Finally: func(ctx context.Context, cfg *rest.Config) error {
				node, err := coreclient.NewForConfigOrDie(cfg).Nodes().Get(ctx, "n", metav1.GetOptions{})
				if err == nil && node.Labels[betaOS] != "windows" {
					err = fmt.Errorf("the labels are %v", node.Labels)
				}
				return err
			},
		}
	})
}

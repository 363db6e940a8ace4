package main

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func TestNoFaultSparesABrokenPodOrHarmsItsReplacement(t *testing.T) {
	replaceWeb := func(ctx context.Context, cfg *rest.Config) error {
		pods := coreclient.NewForConfigOrDie(cfg).Pods("default")
		if err := pods.Delete(ctx, "web", *metav1.NewDeleteOptions(0)); err != nil {
			return err
		}
		_, err := pods.Create(ctx, newPod("web"), metav1.CreateOptions{})
		return err
	}
	onlyDBIsRepaired := func(ctx context.Context, cfg *rest.Config) error {
		list, err := coreclient.NewForConfigOrDie(cfg).Pods("default").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, pod := range list.Items {
			if repaired := pod.DeletionTimestamp != nil || pod.Labels[brokenLabel] != ""; repaired != (pod.Name == "db") {
				return fmt.Errorf("%s: repaired is %v", pod.Name, repaired)
			}
		}
		return nil
	}
	for _, action := range []string{"label", "delete"} {
		o := options{node: "here", container: "check", exitCode: 3, action: action}
		t.Run(action, func(t *testing.T) {
			informertest.Explore(t, func() informertest.Scenario {
				return informertest.Scenario{
					Cluster: []informertest.Option{
						informertest.WithFiles("rbac.yaml"),
						informertest.WithObjects(newNode("here"), newPod("db", looping), newPod("web", failed)),
					},
					Controller: func(ctx context.Context, cfg *rest.Config) error {
						cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:podrepair"
						return reconq.Run(ctx, cfg, "podrepair", o.setup)
					},
					Steps:   []informertest.Actor{replaceWeb},
					Finally: onlyDBIsRepaired,
				}
			})
		})
	}
}

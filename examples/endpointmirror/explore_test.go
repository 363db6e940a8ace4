package main

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func moveTo(ip string, port int) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		patch := []byte(`{"subsets":` + at(ip, port) + `}`)
		_, err := kubernetes.NewForConfigOrDie(cfg).CoreV1().Endpoints("default").Patch(ctx, "db", types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
}

func TestNoFaultLeavesASliceWrongOrADuplicate(t *testing.T) {
	informertest.Explore(t, func() informertest.Scenario {
		return informertest.Scenario{
			Cluster: []informertest.Option{informertest.WithFiles("rbac.yaml"), informertest.WithObjects(newService(), simple())},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:endpointmirror"
				return reconq.Run(ctx, cfg, "endpointmirror", setup)
			},
			Steps: []informertest.Actor{moveTo("2001:db8::1", 80), moveTo("2001:db8::2", 81)},
			Finally: func(ctx context.Context, cfg *rest.Config) error {
				own, err := ownSlices(ctx, kubernetes.NewForConfigOrDie(cfg))
				if got := fmt.Sprint(summarize(own)); err == nil && got != "[IPv6 :81 2001:db8::2]" {
					err = fmt.Errorf("the slices are %s", got)
				}
				return err
			},
		}
	})
}

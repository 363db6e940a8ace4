package main

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer/informertest"
)

func TestNoFaultLosesALiveReplicaOrKeepsADeadOne(t *testing.T) {
	informertest.Explore(t, func() informertest.Scenario {
		return informertest.Scenario{
			Cluster: []informertest.Option{informertest.WithFiles("rbac.yaml"), informertest.WithObjects(newService())},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:" + namespace + ":" + name
				return runReplica(ctx, cfg, "192.0.2.1", "80", 20*time.Minute)
			},
			Steps: []informertest.Actor{func(ctx context.Context, cfg *rest.Config) error {
				dies := newLease("dies", "192.0.2.2", time.Now())
				_, err := kubernetes.NewForConfigOrDie(cfg).CoordinationV1().Leases(namespace).Create(ctx, dies, metav1.CreateOptions{})
				return err
			}},
			Finally: func(ctx context.Context, cfg *rest.Config) error {
				inEndpoints, inSlice, err := published(ctx, kubernetes.NewForConfigOrDie(cfg))
				if want := ":80 192.0.2.1"; inEndpoints != want || inSlice != want {
					err = errors.Join(err, fmt.Errorf("the Endpoints have %q and the slice %q", inEndpoints, inSlice))
				}
				return err
			},
		}
	})
}

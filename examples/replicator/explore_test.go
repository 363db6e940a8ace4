package main

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func TestNoFaultLeavesAWrongCopy(t *testing.T) {
	o := options{namespaces: replicate + "=true"}
	informertest.Explore(t, func() informertest.Scenario {
		return informertest.Scenario{
			Cluster: []informertest.Option{
				informertest.WithFiles("rbac.yaml"),
				informertest.WithObjects(source("src", "blue"), chosen("a"), chosen("b")),
			},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:replicator"
				return reconq.Run(ctx, cfg, "replicator", o.setup)
			},
			Steps: []informertest.Actor{
				func(ctx context.Context, cfg *rest.Config) error {
					_, err := coreclient.NewForConfigOrDie(cfg).ConfigMaps("src").Update(ctx, source("src", "green"), metav1.UpdateOptions{})
					return err
				},
				func(ctx context.Context, cfg *rest.Config) error {
					_, err := coreclient.NewForConfigOrDie(cfg).Namespaces().Patch(ctx, "b", types.MergePatchType, []byte(`{"metadata":{"labels":null}}`), metav1.PatchOptions{})
					return err
				},
			},
			Finally: func(ctx context.Context, cfg *rest.Config) error {
				list, err := coreclient.NewForConfigOrDie(cfg).ConfigMaps("").List(ctx, metav1.ListOptions{})
				if err != nil {
					return err
				}
				if a := list.Items[0]; len(list.Items) != 2 || a.Data["colour"] != "green" || a.Annotations[copyUID] != string(a.UID) {
					return fmt.Errorf("want the source and a marked green copy in a, got %v", list.Items)
				}
				return nil
			},
			Normalize: func(obj *unstructured.Unstructured) bool {
				unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", copyUID)
				return true
			},
		}
	})
}

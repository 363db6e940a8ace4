package main

import (
	"context"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestAConfigMapGetsItsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := types.NamespacedName{Namespace: "quickstart", Name: "a"}
		cluster := informertest.NewCluster(t, informertest.WithObjects(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
			Data:       map[string]string{"x": "1", "y": "2"},
		}))
		cluster.Start(func(ctx context.Context) error { return reconq.Run(ctx, cluster.Config(), "counter", setup) })
		cluster.Settle()

		cm, err := informer.NewWriter[*corev1.ConfigMap](cluster.Client()).GetLive(t.Context(), key)
		if err != nil || cm.Labels["keys"] != "2" {
			t.Errorf("got %v and %v, want the label keys=2", cm, err)
		}
	})
}

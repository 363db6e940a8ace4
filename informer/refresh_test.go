package informer_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestRefreshShowsWhatTheWatchHasYetToBring(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t)
		client := cluster.Client()
		namespaces := informer.New[*corev1.Namespace](client)
		stop := cluster.Run(client)
		cluster.Settle()
		defer cluster.HoldWatches()()
		late := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "late"}}
		if _, err := informer.NewWriter[*corev1.Namespace](cluster.Client()).Create(t.Context(), late); err != nil {
			t.Fatal(err)
		}
		if err := client.Refresh(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got, err := namespaces.Get(types.NamespacedName{Name: "late"}); got == nil {
			t.Errorf("the object is missing, with the error %v", err)
		}

		stop()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := client.Refresh(ctx); err == nil || ctx.Err() != nil {
			t.Errorf("after the stop, got %v, want an error at once", err)
		}
	})
}

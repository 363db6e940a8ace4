package shadow_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/internal/shadow"
)

func TestAWriteIsReportedOnceToEachShadowAndLandsOnlyIfThereIsNone(t *testing.T) {
	var reports []string
	named := func(name string) *run.Shadow {
		return &run.Shadow{OnWrite: func(run.SkippedWrite) { reports = append(reports, name) }}
	}
	a, b := named("a"), named("b")
	cluster := informertest.NewCluster(t)
	for i, c := range []struct {
		inner, outer, ofContext *run.Shadow
		want                    []string
	}{
		{},
		{inner: a, want: []string{"a"}},
		{outer: a, want: []string{"a"}},
		{ofContext: a, want: []string{"a"}},
		{inner: a, ofContext: a, want: []string{"a"}},
		{inner: a, ofContext: b, want: []string{"a", "b"}},
	} {
		cfg := cluster.Config()
		server, _, err := rest.DefaultServerUrlFor(cfg)
		if err != nil {
			t.Fatal(err)
		}
		shadow.Wrap(cfg, server, c.inner)
		shadow.Wrap(cfg, server, c.outer)
		maps, name := coreclient.NewForConfigOrDie(cfg).ConfigMaps("default"), fmt.Sprint("map-", i)
		reports = nil
		_, err = maps.Create(run.WithShadow(t.Context(), c.ofContext), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		_, getErr := maps.Get(t.Context(), name, metav1.GetOptions{})
		if landed := getErr == nil; err != nil || !slices.Equal(reports, c.want) || landed != (c.want == nil) {
			t.Errorf("case %d: got %v and the reports %q, and the write landed: %v", i, err, reports, landed)
		}
	}
}

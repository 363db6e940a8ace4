package main

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestTheREADMEShowsThisController(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	_, rest, _ := strings.Cut(read("../../README.md"), "```go\n")
	shown, _, _ := strings.Cut(rest, "```")
	if !strings.Contains(shown, "func run(") || !strings.HasSuffix(read("main.go"), shown) {
		t.Errorf("the README's first program is not the end of main.go:\n%s", shown)
	}
}

func TestAConfigMapGetsItsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := types.NamespacedName{Namespace: "quickstart", Name: "a"}
		cluster := informertest.NewCluster(t, informertest.WithObjects(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
			Data:       map[string]string{"x": "1", "y": "2"},
		}))
		go func() {
			if err := run(t.Context(), cluster.Config()); err != nil {
				t.Error(err)
			}
		}()
		synctest.Wait()

		cm, err := informer.NewWriter[*corev1.ConfigMap](cluster.Client()).GetLive(t.Context(), key)
		if err != nil || cm.Labels["keys"] != "2" {
			t.Errorf("got %v and %v, want the label keys=2", cm, err)
		}
	})
}

package apiserver_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestListsHonourSelectors(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		f.add("b", labelled)
		f.add("a")
		must(f.typed.CoreV1().ConfigMaps("other").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "c"}}, create))
		equal(t, "all", f.names(all), []string{"a", "b"})
		equal(t, "by label", f.names(metav1.ListOptions{LabelSelector: "k"}), []string{"b"})
		equal(t, "by field", f.names(metav1.ListOptions{FieldSelector: "metadata.name!=b"}), []string{"a"})
		refused(t, 400, errOf(f.maps.List(t.Context(), metav1.ListOptions{FieldSelector: "data.k=v"})))
		refused(t, 400, errOf(f.maps.List(t.Context(), metav1.ListOptions{LabelSelector: "(("})))

		nodes := f.typed.CoreV1().Nodes()
		must(nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}, create))
		equal(t, "by an omitted field", len(must(nodes.List(t.Context(), metav1.ListOptions{FieldSelector: "spec.unschedulable=false"})).Items), 1)
	})
}

func TestPagesComeFromOneSnapshotUntilItExpires(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		for _, name := range []string{"a", "b", "d"} {
			f.add(name)
		}
		first := must(f.maps.List(t.Context(), metav1.ListOptions{Limit: 1}))
		equal(t, "remaining", first.RemainingItemCount, new(int64(2)))
		f.add("c")
		check(f.maps.Delete(t.Context(), "d", remove))

		rest := metav1.ListOptions{Continue: first.Continue}
		equal(t, "the rest", f.names(rest), []string{"b", "d"})
		f.ExpireWatches()
		refused(t, 410, errOf(f.maps.List(t.Context(), rest)))
		refused(t, 400, errOf(f.maps.List(t.Context(), metav1.ListOptions{Continue: "junk"})))
		refused(t, 504, errOf(f.maps.List(t.Context(), metav1.ListOptions{ResourceVersion: "999"})))
	})
}

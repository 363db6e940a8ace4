package informer_test

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconq/reconq/informer"
)

// compare checks that a compact cache gives private copies of what a shared one holds.
func compare[T informer.Object](w *world, wantPacked bool, open func(...informer.Option) *informer.Informer[T]) {
	w.Helper()
	shared, compact := open(informer.Shared()), open(informer.Compact())
	w.Settle()
	for range 2 {
		want, got := must(shared.List("", nil)), must(compact.List("", nil))
		if len(want) == 0 || !reflect.DeepEqual(got, want) {
			w.Fatalf("got  %+v\nwant %+v", got, want)
		}
		got[0].SetName("scribbled")
	}
	w.equal(compact.Retained().Packed == len(must(compact.List("", nil))), wantPacked)
}

func typed[T informer.Object](w *world, transform func(T) T) func(...informer.Option) *informer.Informer[T] {
	return func(opts ...informer.Option) *informer.Informer[T] {
		return informer.NewFiltered(w.client, informer.Filter[T]{Transform: transform}, opts...)
	}
}

func TestCompactGivesExactlyWhatASharedCacheHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, "")
		w.install(true)
		w.putWidget("empty-list", `{size: 9007199254740993, parts: [], due: "2030-01-01T00:00:00Z", ratio: 1.5}`)
		w.putWidget("no-list", "{}")
		noise := make([]byte, 32<<10)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		name := metav1.ObjectMeta{Name: "a", Labels: map[string]string{"k": ""}}
		must(w.kube.CoreV1().Secrets("ns").Create(t.Context(), &corev1.Secret{ObjectMeta: name, Data: map[string][]byte{"k": noise}}, metav1.CreateOptions{}))
		must(w.kube.CoreV1().Pods("ns").Create(t.Context(), &corev1.Pod{ObjectMeta: name, Spec: corev1.PodSpec{
			Overhead: corev1.ResourceList{"cpu": resource.MustParse("0.25")}, SecurityContext: new(corev1.PodSecurityContext),
		}}, metav1.CreateOptions{}))
		w.start()

		compare(w, true, typed[*corev1.Pod](w, nil))
		compare(w, true, typed[*Widget](w, nil))
		compare(w, true, typed(w, func(p *corev1.Pod) *corev1.Pod { p.Spec.Overhead = nil; return p }))
		compare(w, false, typed(w, func(p *corev1.Pod) *corev1.Pod { p.Spec.Volumes = []corev1.Volume{}; return p }))
		compare(w, false, typed[*corev1.Secret](w, nil))
		compare(w, true, func(opts ...informer.Option) *informer.Informer[*unstructured.Unstructured] {
			return informer.NewDynamic(w.client, widgets, informer.Filter[*unstructured.Unstructured]{}, opts...)
		})
		compare(w, true, func(opts ...informer.Option) *informer.Informer[*metav1.PartialObjectMetadata] {
			return informer.NewMetadata(w.client, widgets, informer.Filter[*metav1.PartialObjectMetadata]{}, opts...)
		})
	})
}

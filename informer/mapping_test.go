package informer_test

import (
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestAnInformerWithAMappingNeedsNoDiscovery(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.Fail(informertest.Fault{Verb: "discovery"})
		v1 := corev1.SchemeGroupVersion
		maps := informer.New[*corev1.ConfigMap](w.client, informer.WithMapping(&meta.RESTMapping{
			Resource: v1.WithResource("configmaps"), GroupVersionKind: v1.WithKind("ConfigMap"), Scope: meta.RESTScopeNamespace,
		}))
		w.launch()
		w.equal(maps.HasSynced(), true)
		cm := new(corev1.ConfigMap)
		cm.Namespace, cm.Name = key("a").Namespace, "a"
		must(maps.Create(w.Context(), cm))
		w.equal(must(maps.Get(key("a"))) != nil, true)
	})
}

func TestFailuresYieldsEachFailureUntilTheInformerIsClosed(t *testing.T) {
	inOneMode(t, func(w *world) {
		w.Fail(informertest.Fault{Verb: "list", Resource: "configmaps", Err: forbidden})
		maps := watch(w, filter{})
		w.launch()
		failures := 0
		for err := range maps.Failures(w.Context()) {
			w.equal(apierrors.IsForbidden(err), true)
			if failures++; failures == 3 {
				maps.Close()
			}
		}
		synctest.Wait()
		w.equal(failures, 3)
	})
}

package main

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/informer/informertest"
)

func TestTheFirstReleasesObjectsAreTakenOverAsTheyAre(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, informertest.WithFiles("testdata/release.yaml"))
		specs := func() (all []any) {
			for _, d := range must(r.AppsV1().Deployments("shop").List(t.Context(), metav1.ListOptions{})).Items {
				all = append(all, d.UID, d.Spec)
			}
			service := must(r.CoreV1().Services("shop").Get(t.Context(), "edge", metav1.GetOptions{}))
			return append(all, service.UID, service.Spec)
		}
		before := specs()
		stop := r.start()
		r.expect(deployed)
		if diff := cmp.Diff(before, specs()); diff != "" || len(before) != 6 {
			t.Errorf("of %d UIDs and specs, these changed:\n%s", len(before), diff)
		}

		stop()
		r.TakeWrites()
		r.start()
		r.Settle()
		if writes := r.TakeWrites(); len(writes) > 0 {
			t.Errorf("a restart wrote: %q", writes)
		}

		// The release's repair of port 80 had left it with a second owner.
		r.patchGateway(`{"spec": {"ports": [443]}}`)
		r.expect("generation 2 is Applied; ServiceAccount; Deployment of proxy:1; Service on 443")
		must(0, r.gateways.Delete(t.Context(), newGateway()))
		r.expect("nothing")
		if writes := r.TakeWrites(); !slices.Contains(writes, "delete services shop/edge") {
			t.Errorf("the Service was left to the garbage collector: %q", writes)
		}
	})
}

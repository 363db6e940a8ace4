package informer_test

import (
	"testing"
	"testing/synctest"

	"k8s.io/client-go/kubernetes/fake"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func TestAServerWithoutComparableVersionsGetsPlainWatchBehaviour(t *testing.T) {
	for _, opts := range [][]informer.Option{nil, {informer.Shared()}} {
		synctest.Test(t, func(t *testing.T) {
			// A fixture's version is one that the fake never changes.
			fixture := newMap("fixture", "1")
			fixture.UID, fixture.ResourceVersion = "uid", "999"
			clientset := fake.NewClientset(fixture, newMap("same", "1"))
			w := &world{T: t, Cluster: informertest.FromFake(t, clientset), kube: clientset, opts: opts}
			w.client = w.Client()
			maps := watch(w, filter{})
			events := record(maps)
			w.start()
			w.expectAnyOrder(events, "add fixture=1", "add same=1")

			cm := must(maps.Modify(t.Context(), must(maps.Get(key("fixture"))), setValue("2")))
			w.ok(maps.Delete(t.Context(), must(maps.Create(t.Context(), newMap("a", "1")))))
			w.expect(events, "update fixture=2", "add a=1", "delete a=1 Gone")
			w.offline(func() { must(maps.Modify(t.Context(), cm, setValue("3"))) })
			w.expect(events, "update fixture=3")
			w.equal(maps.Retained().Marks, 0)
		})
	}
}

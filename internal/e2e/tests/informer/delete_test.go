package informer_test

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
)

func TestDeleteSparesASuccessorAndForgivesAnAbsentObject(t *testing.T) {
	r := anyMode(t)
	replaced, absent := r.put(r.configMap("replaced")), r.put(r.configMap("absent"))
	maps := watch[*corev1.ConfigMap](r)
	catchUp := holdWatches(r, maps)
	r.remove("absent")
	r.remove("replaced")
	r.put(r.configMap("replaced"))

	for _, m := range []*corev1.ConfigMap{replaced, absent} {
		check(t, maps.Delete(r.ctx, m))
		lacks(t, maps, m)
	}
	catchUp(r.configMap("last"), "delete replaced: Gone", "delete absent: Gone", "add replaced")
}

func TestDeleteTellsAMissingObjectFromAMissingResource(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	widgets, w := informer.NewWriter[*Widget](r.client), &Widget{ObjectMeta: r.meta("w")}
	check(t, widgets.Delete(r.ctx, w))
	r.removeWidgets()
	for _, discovery := range []string{"stale", "fresh"} {
		if err := widgets.Delete(r.ctx, w); !errors.Is(err, informer.ErrNotServed) || apierrors.IsNotFound(err) {
			t.Errorf("with %s discovery, Delete = %v, want ErrNotServed and no 404", discovery, err)
		}
	}
}

func TestDeleteIfUnchangedSparesAChangedObject(t *testing.T) {
	r := anyMode(t)
	maps := informer.NewWriter[*corev1.ConfigMap](r.client)
	stale := r.put(r.configMap("a"))
	r.edit("a", "new")
	if err := maps.Delete(r.ctx, stale, informer.IfUnchanged()); !apierrors.IsConflict(err) {
		t.Fatalf("Delete = %v, want a conflict", err)
	}
	check(t, maps.Delete(r.ctx, must(maps.GetLive(r.ctx, r.key("a")))(t), informer.IfUnchanged()))
	equal(t, "the live object", must(maps.GetLive(r.ctx, r.key("a")))(t), nil)
}

func TestForegroundDeletionLeavesTheObjectToTheCollector(t *testing.T) {
	r := anyMode(t)
	m := r.put(r.configMap("a"))
	maps := watch[*corev1.ConfigMap](r)
	catchUp := holdWatches(r, maps)
	check(t, maps.Delete(r.ctx, m, informer.Propagation(metav1.DeletePropagationForeground)))
	equal(t, "finalizers", shows(t, maps, must(maps.GetLive(r.ctx, r.key("a")))(t)).Finalizers, []string{metav1.FinalizerDeleteDependents})
	catchUp(r.configMap("last"), "update a")
}

func TestADeletedNamespaceLingersUntilItsSpecIsFinalized(t *testing.T) {
	r := anyMode(t)
	namespaces := watchOwn[*corev1.Namespace](r)
	catchUp := holdWatches(r, namespaces)
	namespace := func(name string) *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace + "-" + name}}
	}
	ns := must(namespaces.Create(r.ctx, namespace("a")))(t)
	for range 2 {
		check(t, namespaces.Delete(r.ctx, ns))
		ns = shows(t, namespaces, must(namespaces.GetLive(r.ctx, types.NamespacedName{Name: ns.Name}))(t))
		equal(t, "the phase", ns.Status.Phase, corev1.NamespaceTerminating)
	}
	ns.Spec.Finalizers = nil
	must(namespaces.Update(r.ctx, ns, informer.Subresource("finalize")))(t)
	equal(t, "the live object", must(namespaces.GetLive(r.ctx, types.NamespacedName{Name: ns.Name}))(t), nil)
	lacks(t, namespaces, ns)
	catchUp(namespace("last"), "add "+ns.Name, "update "+ns.Name, "delete "+ns.Name+": Gone")
}

func TestADeletedCRDLingersUntilItsObjectsAreGone(t *testing.T) {
	r := anyMode(t)
	r.installWidgets()
	r.putWidget("w", "{}")
	r.editWidget("w", `{"metadata":{"finalizers":["example.com/hold"]}}`)
	crds, key := informer.New[*apiextv1.CustomResourceDefinition](r.client), types.NamespacedName{Name: r.crdName()}
	r.start()

	release := r.proxy.HoldWatches()
	check(t, crds.Delete(r.ctx, must(crds.Get(key))(t)))
	if crd := must(crds.Get(key))(t); crd == nil || crd.DeletionTimestamp == nil {
		t.Fatalf("the cache has %v, want the CRD with a deletionTimestamp", crd)
	}
	release()
	r.editWidget("w", `{"metadata":{"finalizers":null}}`)
	r.await("the CRD has left the cache", func() bool { return must(crds.Get(key))(t) == nil })
}

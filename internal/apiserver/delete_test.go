package apiserver_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func (f *fixture) unfinalize(name string) *corev1.ConfigMap {
	return must(f.maps.Patch(f.t.Context(), name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), patch))
}

func ownedBy(owners ...*corev1.ConfigMap) func(*corev1.ConfigMap) {
	return func(cm *corev1.ConfigMap) {
		for _, owner := range owners {
			cm.OwnerReferences = append(cm.OwnerReferences, metav1.OwnerReference{
				APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID, BlockOwnerDeletion: new(true),
			})
		}
	}
}

func TestDeleteChecksPreconditionsAndAnswersWithTheUID(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		a := f.add("a")
		refused(t, 409, f.maps.Delete(t.Context(), "a", *metav1.NewPreconditionDeleteOptions("another")))
		refused(t, 409, f.maps.Delete(t.Context(), "a", *metav1.NewRVDeletionPrecondition("1")))
		var status metav1.Status
		check(f.typed.CoreV1().RESTClient().Delete().Namespace(ns).Resource("configmaps").Name("a").Do(t.Context()).Into(&status))
		equal(t, "UID", status.Details.UID, a.UID)
		refused(t, 404, f.maps.Delete(t.Context(), "a", remove))
	})
}

func TestAFinalizerHoldsAnObjectUntilItIsRemoved(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		w := f.watch(metav1.ListOptions{ResourceVersion: f.add("a", finalized).ResourceVersion})
		check(f.maps.Delete(t.Context(), "a", remove))
		check(f.maps.Delete(t.Context(), "a", remove))
		saw(t, w, "MODIFIED a")

		marked := must(f.maps.Get(t.Context(), "a", get))
		marked.Finalizers = append(marked.Finalizers, "example.com/late")
		refused(t, 422, errOf(f.maps.Update(t.Context(), marked, update)))
		equal(t, "version in the last answer", f.unfinalize("a").ResourceVersion, marked.ResourceVersion)
		saw(t, w, "DELETED a")
	})
}

func TestAScheduledPodStaysUntilItIsDeletedWithNoGrace(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		pods := f.typed.CoreV1().Pods(ns)
		named := metav1.ObjectMeta{Namespace: ns, Name: "a"}
		must(pods.Create(t.Context(), &corev1.Pod{ObjectMeta: named, Spec: corev1.PodSpec{NodeName: "n"}}, create))
		check(pods.EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: named}))
		equal(t, "grace", must(pods.Get(t.Context(), "a", get)).DeletionGracePeriodSeconds, new(int64(30)))
		check(pods.Delete(t.Context(), "a", *metav1.NewDeleteOptions(0)))
		refused(t, 404, errOf(pods.Get(t.Context(), "a", get)))
	})
}

func TestDeleteCollectionHonoursItsSelector(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		f.add("a", labelled)
		f.add("b")
		check(f.maps.DeleteCollection(t.Context(), remove, metav1.ListOptions{LabelSelector: "k=a"}))
		equal(t, "left", f.names(all), []string{"b"})
	})
}

func TestDependentsGoWithTheirLastOwner(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		a, b := f.add("a"), f.add("b")
		f.add("grandchild", ownedBy(f.add("child", ownedBy(a))))
		f.add("shared", ownedBy(a, b))
		f.add("stray", ownedBy(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "never", UID: "never"}}))

		check(f.maps.Delete(t.Context(), "a", remove))
		f.add("late", ownedBy(a))
		equal(t, "left", f.names(all), []string{"b", "shared", "stray"})
		equal(t, "owners", len(must(f.maps.Get(t.Context(), "shared", get)).OwnerReferences), 1)
	})
}

func TestAnOwnerInAnotherNamespaceCountsAsGone(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		abroad := must(f.typed.CoreV1().ConfigMaps("other").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "abroad"}}, create))
		f.add("child", ownedBy(abroad))
		f.add("shared", ownedBy(abroad, f.add("a")))
		equal(t, "left", f.names(all), []string{"a", "shared"})
		equal(t, "owners", len(must(f.maps.Get(t.Context(), "shared", get)).OwnerReferences), 1)
	})
	childFirst := holding(
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: child, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: abroad, uid: u}]}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: abroad, namespace: other, uid: u}}")
	serve(t, childFirst, func(t *testing.T, f *fixture) { equal(t, "left", f.names(all), nil) })
}

func TestAClusterScopedObjectOutlivesANamespacedOwner(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		owners := configMap("", ownedBy(f.add("a"))).OwnerReferences
		must(f.typed.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", OwnerReferences: owners}}, create))
		check(f.maps.Delete(t.Context(), "a", remove))
		if _, err := f.typed.CoreV1().Nodes().Get(t.Context(), "n", get); err != nil {
			t.Error(err)
		}
	})
}

func TestOrphaningLeavesDependentsWithNoOwner(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		f.add("child", ownedBy(f.add("a")))
		check(f.maps.Delete(t.Context(), "a", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
		equal(t, "left", f.names(all), []string{"child"})
		equal(t, "owners", must(f.maps.Get(t.Context(), "child", get)).OwnerReferences, nil)
	})
}

func TestForegroundDeletionRemovesTheOwnerLast(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		f.add("grandchild", finalized, ownedBy(f.add("child", ownedBy(f.add("a")))))
		check(f.maps.Delete(t.Context(), "a", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}))
		w := f.watch(all)
		saw(t, w, "ADDED a", "ADDED child", "ADDED grandchild")
		f.unfinalize("grandchild")
		saw(t, w, "DELETED grandchild", "DELETED child", "DELETED a")
	})
}

func TestANamespaceGoesAfterItsContents(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		namespaces := f.typed.CoreV1().Namespaces()
		must(namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns}}, create))
		f.add("a")
		f.add("held", finalized)
		check(namespaces.Delete(t.Context(), ns, remove))

		equal(t, "left", f.names(all), []string{"held"})
		equal(t, "phase", must(namespaces.Get(t.Context(), ns, get)).Status.Phase, corev1.NamespaceTerminating)
		refused(t, 403, errOf(f.maps.Create(t.Context(), configMap("late"), create)))
		f.unfinalize("held")
		refused(t, 404, errOf(namespaces.Get(t.Context(), ns, get)))
	})
}

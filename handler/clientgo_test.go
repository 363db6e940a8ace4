package handler_test

import (
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconq/reconq/handler"
)

var replicaSet = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}

func childOf(name string) func(*corev1.Pod) { return ownedBy("apps/v1", "ReplicaSet", name) }

func TestAnObjectsLifeIsAnAddAnUpdateAndADelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events, objects journal
		s := startClientGo(t, nil, handler.Events(events.event),
			handler.ObjectHandler(func(p *corev1.Pod) { objects.add(p.ResourceVersion) }))
		s.send(watch.Added, pod("a"))
		s.send(watch.Modified, pod("a", version(2)))
		s.send(watch.Deleted, pod("a", version(3)))
		events.expect(t, "Added a:u@1", "Updated a:u@1 a:u@2", "Deleted a:u@3 Unknown")
		objects.expect(t, "1", "2", "3")
	})
}

func TestADeleteWhileTheWatchIsDownReachesEveryAdapterOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events, filtered, objects, keys journal
		q := newQueue(&keys)
		s := startClientGo(t, []*corev1.Pod{pod("a", kept, childOf("rs"))},
			handler.Events(events.event, handler.GenerationChanged),
			handler.Filtered(isKept, handler.Filtered(isKept, handler.Events(filtered.event))),
			handler.ObjectHandler(func(p *corev1.Pod) { objects.add(p.Name) }),
			handler.ObjectHandler(q.AddObject),
			handler.Owner(q, replicaSet),
			handler.ClusterOwner(q, replicaSet))
		keys.expectKeys(t, q, "/rs", "ns/a", "ns/rs")

		s.relist()
		events.expect(t, "Added a:u@1", "Deleted a:u@ Unknown")
		filtered.expect(t, "Added a:u@1", "Deleted a:u@ Unknown")
		objects.expect(t, "a", "a")
		keys.expectKeys(t, q, "/rs", "ns/a", "ns/rs")
	})
}

func TestANameRecreatedWhileTheWatchIsDownIsADeleteThenAnAdd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events, keys journal
		q := newQueue(&keys)
		s := startClientGo(t, []*corev1.Pod{pod("a", childOf("first"))},
			handler.Events(events.event, handler.GenerationChanged),
			handler.Owner(q, replicaSet, handler.GenerationChanged))
		keys.expectKeys(t, q, "ns/first")

		s.relist(pod("a", uid("v"), version(5), childOf("second")))
		events.expect(t, "Added a:u@1", "Deleted a:u@ Gone", "Added a:v@5")
		keys.expectKeys(t, q, "ns/first", "ns/second")
	})
}

func TestMovingAChildQueuesBothOwners(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var keys journal
		q := newQueue(&keys)
		s := startClientGo(t, []*corev1.Pod{pod("a", childOf("first"))}, handler.Owner(q, replicaSet))
		keys.expectKeys(t, q, "ns/first")

		s.send(watch.Modified, pod("a", version(2), childOf("second")))
		keys.expectKeys(t, q, "ns/first", "ns/second")
	})
}

func TestGenerationChangedDropsOnlyTheStatusChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events journal
		status := func(p *corev1.Pod) { p.Status.Phase = corev1.PodRunning }
		spec := func(p *corev1.Pod) { p.Generation = 2 }
		deleting := func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }
		s := startClientGo(t, []*corev1.Pod{pod("a")}, handler.Events(events.event, handler.GenerationChanged))
		s.send(watch.Modified, pod("a", version(2), status))
		s.send(watch.Modified, pod("a", version(3), status, spec))
		s.send(watch.Modified, pod("a", version(4), status, spec, deleting))
		s.send(watch.Deleted, pod("a", version(5), status, spec, deleting))
		events.expect(t, "Added a:u@1", "Updated a:u@2 a:u@3", "Updated a:u@3 a:u@4", "Deleted a:u@5 Unknown")
	})
}

func TestEnteringAFilterIsAnAddAndLeavingItADelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events journal
		s := startClientGo(t, []*corev1.Pod{pod("a")},
			handler.Filtered(isKept, handler.Events(events.event)))
		s.send(watch.Modified, pod("a", version(2)))
		s.send(watch.Modified, pod("a", version(3), kept))
		s.send(watch.Modified, pod("a", version(4), kept))
		s.send(watch.Modified, pod("a", version(5)))
		s.send(watch.Deleted, pod("a", version(6)))
		events.expect(t, "Added a:u@3", "Updated a:u@3 a:u@4", "Deleted a:u@5 LeftFilter")
	})
}

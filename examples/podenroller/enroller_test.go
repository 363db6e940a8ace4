package main

import (
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer/informertest"
)

func TestOnlyWillingPodsOfThisNodeInLabelledNamespacesAreEnrolled(t *testing.T) {
	elsewhere, unwilling, done, impostor := newPod("shop", "elsewhere"), newPod("shop", "unwilling"), newPod("shop", "done"), newPod("shop", "impostor")
	elsewhere.Spec.NodeName = "there"
	unwilling.Labels = map[string]string{enrolLabel: "false"}
	done.Status.Phase = corev1.PodSucceeded
	impostor.Labels, impostor.Annotations = unwilling.Labels, map[string]string{enrolledAnnotation: "true"}
	test(t, func(r rig) {
		r.start()
		r.expect("add web#1")
	}, elsewhere, unwilling, done, impostor, newNamespace("off", "false"), newPod("off", "a"), newPod("missing", "a"))
}

func TestAPodIsRemovedWhetherOrNotTheAgentSeesItLeave(t *testing.T) {
	for name, leave := range map[string]func(rig){
		"deleted":    func(r rig) { r.deleteWeb(0) },
		"unlabelled": func(r rig) { r.labelShop("") },
		"opted out":  func(r rig) { r.patchWeb(`{"metadata": {"labels": {"` + enrolLabel + `": "false"}}}`) },
		"succeeded":  func(r rig) { r.patchWeb(`{"status": {"phase": "Succeeded"}}`, "status") },
		"failed":     func(r rig) { r.patchWeb(`{"status": {"phase": "Failed"}}`, "status") },
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(r rig) {
				r.start()
				r.expect("add web#1")
				leave(r)
				r.expect("remove web#1")
			})
		})
		t.Run(name+" while down", func(t *testing.T) {
			test(t, func(r rig) {
				stop := r.start()
				r.expect("add web#1")
				stop()
				leave(r)
				r.start()
				r.expect("remove web#1")
			})
		})
	}
}

func TestLabellingANamespaceEnrolsThePodsThatItHas(t *testing.T) {
	test(t, func(r rig) {
		r.labelShop("")
		r.start()
		r.expect()
		r.labelShop("true")
		r.expect("add web#1")
	})
}

func TestADeleteIsHandledWhenTheNamespaceHasAlreadyGone(t *testing.T) {
	test(t, func(r rig) {
		stop := r.start()
		r.expect("add web#1")
		stop()
		r.deleteWeb(0)
		must(0, r.namespaces.Delete(r.t.Context(), "shop", metav1.DeleteOptions{}))
		if left := must(r.namespaces.List(r.t.Context(), metav1.ListOptions{LabelSelector: enrolLabel})).Items; len(left) > 0 {
			r.t.Fatalf("the namespace has not gone: %v", left)
		}
		r.start()
		r.expect("remove web#1")
	})
}

func TestARecreatedPodRemovesTheOldOneFirst(t *testing.T) {
	test(t, func(r rig) {
		recreate := func() {
			r.deleteWeb(0)
			must(r.pods.Create(r.t.Context(), newPod("shop", "web"), metav1.CreateOptions{}))
		}
		stop := r.start()
		r.expect("add web#1")

		release := r.HoldWatches()
		recreate()
		r.plane.fail(2)
		r.ExpireWatches()
		release()
		r.expect("remove web#1", "add web#2")

		stop()
		recreate()
		r.start()
		r.expect("remove web#2", "add web#3")
	})
}

func TestATerminatingPodStaysUntilItIsGone(t *testing.T) {
	test(t, func(r rig) {
		r.start()
		r.expect("add web#1")
		r.deleteWeb(30)
		r.expect()
		r.deleteWeb(0)
		r.expect("remove web#1")
	})
}

func TestAPodIsAnnotatedOnlyOnceItIsInTheDataPlane(t *testing.T) {
	test(t, func(r rig) {
		r.plane.fail(1)
		r.Fail(informertest.Fault{Verb: "patch", Times: 1})
		r.start()
		synctest.Wait()
		if writes := r.TakeWrites(); len(writes) > 0 {
			r.t.Errorf("writes while the data plane fails: %q", writes)
		}
		r.expect("add web#1")
	})
}

func TestARestartWritesNothingUnlessTheFileWasLost(t *testing.T) {
	test(t, func(r rig) {
		stop := r.start()
		r.expect("add web#1")
		stop()
		r.TakeWrites()
		stop = r.start()
		r.expect()
		if writes := r.TakeWrites(); len(writes) > 0 {
			r.t.Errorf("writes: %q", writes)
		}

		stop()
		must(0, os.Remove(string(r.plane.stateFile)))
		r.start()
		r.expect("add web#1")
	})
}

func TestAddressesFollowThePodAndEventsAreCountedByType(t *testing.T) {
	test(t, func(r rig) {
		r.start()
		r.expect("add web#1")
		r.patchWeb(`{"status": {"podIPs": [{"ip": "10.0.0.7"}, {"ip": "fd00::7"}]}}`, "status")
		r.expect()
		web := must(r.plane.List(r.t.Context()))[types.NamespacedName{Namespace: "shop", Name: "web"}]
		if !slices.Equal(web.IPs, []string{"10.0.0.7", "fd00::7"}) {
			r.t.Errorf("addresses: %v", web.IPs)
		}

		r.patchWeb(`{"metadata": {"labels": {"a": "b"}}}`)
		time.Sleep(time.Second)
		if added, updated := r.counts.added.Load(), r.counts.updated.Load(); added != 1 || updated != 3 {
			r.t.Errorf("%d adds and %d updates, want 1 and 3 (annotation, addresses, label)", added, updated)
		}
		r.deleteWeb(0)
		r.expect("remove web#1")
		if deleted := r.counts.deleted.Load(); deleted != 1 {
			r.t.Errorf("%d deletes", deleted)
		}
	})
}

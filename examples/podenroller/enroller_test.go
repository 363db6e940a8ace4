package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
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

func TestAPodOnTheHostsNetworkIsNeverEnrolled(t *testing.T) {
	host, eager := newPod("shop", "host"), newPod("shop", "eager")
	host.Spec.HostNetwork, eager.Spec.HostNetwork = true, true
	eager.Labels = map[string]string{enrolLabel: "true"}
	test(t, func(r rig) {
		r.start()
		r.expect("add web#1")
	}, host, eager)
}

func TestOnePodMayOptIn(t *testing.T) {
	test(t, func(r rig) {
		r.labelShop("")
		r.start()
		r.patchWeb(`{"metadata": {"labels": {"` + enrolLabel + `": "true"}}}`)
		r.expect("add web#1")
		r.patchWeb(`{"metadata": {"labels": null}}`)
		r.expect("remove web#1")
	}, newPod("shop", "neighbour"))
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

func TestAddressesFollowThePod(t *testing.T) {
	test(t, func(r rig) {
		r.start()
		r.expect("add web#1")
		r.patchWeb(`{"status": {"podIPs": [{"ip": "10.0.0.7"}, {"ip": "fd00::7"}]}}`, "status")
		r.expect()
		web := must(r.plane.List(r.t.Context()))[types.NamespacedName{Namespace: "shop", Name: "web"}]
		if !slices.Equal(web.IPs, []string{"10.0.0.7", "fd00::7"}) {
			r.t.Errorf("addresses: %v", web.IPs)
		}
	})
}

func TestAMetricCountsEventsByType(t *testing.T) {
	test(t, func(r rig) {
		metrics := prometheus.NewRegistry()
		r.startWith(func(app *reconq.App) error {
			app.Metrics = metrics
			return r.setup(app)
		})
		r.expect("add web#1") // the updates are the annotation, a label and the deletionTimestamp
		r.patchWeb(`{"metadata": {"labels": {"a": "b"}}}`)
		r.deleteWeb(0)
		r.expect("remove web#1")
		if err := testutil.GatherAndCompare(metrics, strings.NewReader(`
# HELP podenroller_pod_events_total Events of the node's Pods.
# TYPE podenroller_pod_events_total counter
podenroller_pod_events_total{type="Added"} 1
podenroller_pod_events_total{type="Deleted"} 1
podenroller_pod_events_total{type="Updated"} 3
`)); err != nil {
			r.t.Error(err)
		}
	})
}

func TestAWrongNodeNameIsAnErrorAndChangesNothing(t *testing.T) {
	test(t, func(r rig) {
		stop := r.start()
		r.expect("add web#1")
		stop()
		r.TakeWrites()
		for node, want := range map[string]string{
			"":      "-node or $NODE_NAME is required",
			"Here":  `-node: no Node is named "Here"`,
			"hear":  `-node: no Node is named "hear"`,
			"there": `-node is "there", but the enrolled Pod shop/web is on "here"`,
		} {
			ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
			o := options{node, string(r.plane.stateFile)}
			if err := reconq.Run(ctx, r.account(), "podenroller", o.setup); err == nil || err.Error() != want {
				r.t.Errorf("got %v, want %s", err, want)
			}
			cancel()
		}
		if enrolled, writes := must(r.plane.List(r.t.Context())), r.TakeWrites(); len(enrolled) != 1 || len(writes) > 0 {
			r.t.Errorf("%v are enrolled, after the writes %q", enrolled, writes)
		}
	}, newNode("there"))
}

func TestAShadowRunLeavesTheDataPlaneAlone(t *testing.T) {
	test(t, func(r rig) {
		must(0, r.plane.stateFile.Add(r.t.Context(), db))
		var changes atomic.Int32
		r.startWith(r.setup, informer.WithShadow(func(informer.Change) { changes.Add(1) }))
		r.expect()
		if changes.Load() != 1 {
			r.t.Errorf("%d changes were reported, want web's annotation", changes.Load())
		}
	})
}

// The files are what the first release left on a real cluster. The Pod named gone has
// been deleted since, and host is on the host's network.
func TestTheFirstReleasesEnrolmentsCarryOver(t *testing.T) {
	testOn(t, informertest.WithFiles("testdata/release/pods.yaml"), func(r rig) {
		must(0, os.WriteFile(string(r.plane.stateFile), must(os.ReadFile("testdata/release/state.json")), 0o600))
		r.start()
		synctest.Wait()
		r.Settle()
		want := enrolment{"shop", "web", "83a8ff4a-518a-42a7-8d35-3ba7b0920379", []string{"10.0.0.7", "fd00::7"}}
		if diff := cmp.Diff(enrolments{want.key(): want}, must(r.plane.List(r.t.Context()))); diff != "" {
			r.t.Errorf("enrolled (-want +got):\n%s", diff)
		}
		if writes := r.TakeWrites(); len(r.plane.changes) != 2 || !slices.Equal(writes, []string{"patch pods shop/host"}) {
			r.t.Errorf("the changes are %q, and the writes %q", r.plane.changes, writes)
		}
	})
}

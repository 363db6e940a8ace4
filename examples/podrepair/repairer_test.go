package main

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

const (
	label  = "patch pods default/web"
	remove = "delete pods default/web"
	event  = "create events"
)

var (
	waiting = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	running = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}

	failed    = corev1.ContainerStatus{Name: "check", State: exited(3)}
	looping   = corev1.ContainerStatus{Name: "check", State: waiting, LastTerminationState: exited(3)}
	retrying  = corev1.ContainerStatus{Name: "check", State: running, LastTerminationState: exited(3)}
	recovered = corev1.ContainerStatus{Name: "check", State: exited(0), LastTerminationState: exited(3), Ready: true}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newPod(name string, statuses ...corev1.ContainerStatus) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       corev1.PodSpec{NodeName: "here"},
		Status:     corev1.PodStatus{InitContainerStatuses: statuses},
	}
}

type rig struct {
	*informertest.Cluster
	t      *testing.T
	pods   coreclient.PodInterface
	events eventsclient.EventInterface
}

// test runs f on virtual time, on a cluster that has the objects.
func test(t *testing.T, f func(rig), objects ...runtime.Object) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"), informertest.WithObjects(append(objects, newNode("here"))...))
		core := coreclient.NewForConfigOrDie(cluster.Config())
		f(rig{cluster, t, core.Pods("default"), eventsclient.NewForConfigOrDie(cluster.Config()).Events("default")})
	})
}

func (r rig) start(action string) (stop func()) {
	return r.startWith(options{node: "here", container: "check", exitCode: 3, action: action})
}

func (r rig) startWith(o options) (stop func()) {
	return r.Start(func(ctx context.Context) error {
		return reconq.Run(ctx, r.ConfigAs("reconq-examples", "podrepair"), "podrepair", o.setup)
	})
}

func (r rig) web() *corev1.Pod { return must(r.pods.Get(r.t.Context(), "web", metav1.GetOptions{})) }

func (r rig) setStatus(status corev1.ContainerStatus) {
	pod := r.web()
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{status}
	must(r.pods.UpdateStatus(r.t.Context(), pod, metav1.UpdateOptions{}))
}

// expectWrites leaves out the kubelet's writes, and the generated names of Events.
func (r rig) expectWrites(want ...string) {
	r.t.Helper()
	r.Settle()
	var got []string
	for _, write := range r.TakeWrites() {
		if strings.HasPrefix(write, event) {
			write = event
		}
		if !strings.HasPrefix(write, "update pods/status") {
			got = append(got, write)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("writes (-want +got):\n%s", diff)
	}
}

func TestAFirstFailureWithRestartPolicyNeverIsNoticed(t *testing.T) {
	pod := newPod("web")
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	test(t, func(r rig) {
		r.start("delete")
		r.expectWrites()
		r.setStatus(failed)
		r.expectWrites(remove, event)

		e := must(r.events.List(r.t.Context(), metav1.ListOptions{})).Items[0]
		if e.Regarding.UID != r.web().UID || e.Reason != "BrokenPodDeleted" || e.Note != "Init container check failed with exit code 3" {
			r.t.Errorf("Event: %+v", e)
		}
		if e.ReportingController != "podrepair" || !strings.HasPrefix(e.ReportingInstance, "podrepair-") {
			r.t.Errorf("the Event's reporter is %q, %q", e.ReportingController, e.ReportingInstance)
		}
	}, pod)
}

func TestACrashLoopIsLabelledOnceAndUnlabelledWhenItEnds(t *testing.T) {
	test(t, func(r rig) {
		stop := r.start("label")
		r.expectWrites(label, event)
		stop()
		r.start("label")
		for _, status := range []corev1.ContainerStatus{retrying, failed, looping} {
			r.setStatus(status)
			r.expectWrites()
		}
		if labels := r.web().Labels; labels[brokenLabel] != "true" {
			r.t.Errorf("labels of a broken Pod: %v", labels)
		}

		r.setStatus(recovered)
		r.expectWrites(label)
		if labels := r.web().Labels; len(labels) > 0 {
			r.t.Errorf("labels of a recovered Pod: %v", labels)
		}
	}, newPod("web", looping))
}

func TestOnlyTheNamedFailureOnThisNodeCounts(t *testing.T) {
	elsewhere, mainContainer := newPod("elsewhere", failed), newPod("main-container")
	elsewhere.Spec.NodeName = "there"
	mainContainer.Status.ContainerStatuses = []corev1.ContainerStatus{failed}
	pods := []runtime.Object{
		elsewhere, mainContainer, newPod("new"), newPod("retrying", retrying), newPod("recovered", recovered),
		newPod("pulling", corev1.ContainerStatus{Name: "check", State: waiting}),
		newPod("other-container", corev1.ContainerStatus{Name: "other", State: exited(3)}),
		newPod("other-code", corev1.ContainerStatus{Name: "check", State: exited(4), LastTerminationState: exited(3)}),
		newPod("web", corev1.ContainerStatus{Name: "first", State: exited(0), Ready: true}, failed),
	}
	for action, write := range map[string]string{"label": label, "delete": remove} {
		test(t, func(r rig) {
			r.start(action)
			r.expectWrites(write, event)
		}, pods...)
	}
}

func TestATerminationMessageNarrowsTheMatch(t *testing.T) {
	saying := func(message string, code int) corev1.ContainerStatus {
		end := exited(code)
		end.Terminated.Message = message
		return corev1.ContainerStatus{Name: "check", State: waiting, LastTerminationState: end}
	}
	test(t, func(r rig) {
		r.startWith(options{node: "here", container: "check", exitCode: 3, message: "no route", action: "label"})
		r.expectWrites(label, event)
	}, newPod("web", saying("check: no route to host\n", 3)),
		newPod("silent", failed), newPod("other-text", saying("bad config", 3)), newPod("other-code", saying("no route", 4)))
}

func TestAPodThatChangesBehindALaggingCacheIsJudgedAfresh(t *testing.T) {
	replace := func(status corev1.ContainerStatus) func(rig) {
		return func(r rig) {
			must(0, r.pods.Delete(r.t.Context(), "web", *metav1.NewDeleteOptions(0)))
			must(r.pods.Create(r.t.Context(), newPod("web"), metav1.CreateOptions{}))
			r.setStatus(status)
		}
	}
	for name, c := range map[string]struct {
		change   func(rig)
		repaired bool
	}{
		"a healthy replacement survives":   {replace(recovered), false},
		"a broken replacement is repaired": {replace(failed), true},
		"a Pod that recovers survives":     {func(r rig) { r.setStatus(recovered) }, false},
	} {
		for _, action := range []string{"label", "delete"} {
			t.Run(name+"/"+action, func(t *testing.T) {
				test(t, func(r rig) {
					release := r.HoldWatches("pods")
					lift := r.Fail(informertest.Fault{Name: "web"})
					r.start(action)
					synctest.Wait() // the first attempt has failed, and the retry awaits the clock
					lift()
					c.change(r)
					time.Sleep(time.Second)
					release()
					r.Settle()

					pod := r.web()
					if repaired := pod.DeletionTimestamp != nil || pod.Labels[brokenLabel] != ""; repaired != c.repaired {
						r.t.Errorf("repaired: %v, after %q", repaired, r.TakeWrites())
					}
				}, newPod("web", failed))
			})
		}
	}
}

func TestAFailedRepairIsRetriedButAFailedEventIsNot(t *testing.T) {
	test(t, func(r rig) {
		r.Fail(informertest.Fault{Verb: "delete", Times: 1})
		r.Fail(informertest.Fault{Resource: "events"})
		r.start("delete")
		r.expectWrites(remove+": 500", remove, event)
	}, newPod("web", failed))
}

func TestABadFlagIsNamed(t *testing.T) {
	test(t, func(r rig) {
		for want, o := range map[string]options{
			"-node or $NODE_NAME is required": {container: "check", exitCode: 1, action: "label"},
			`-node: no Node is named "Here"`:  {node: "Here", container: "check", exitCode: 1, action: "label"},
			"-init-container is required":     {node: "here", exitCode: 1, action: "label"},
			`-init-container "A b"`:           {node: "here", container: "A b", exitCode: 1, action: "label"},
			"-exit-code 0":                    {node: "here", container: "check", action: "label"},
			"-exit-code 256":                  {node: "here", container: "check", exitCode: 256, action: "label"},
			`-action "evict"`:                 {node: "here", container: "check", exitCode: 1, action: "evict"},
		} {
			if err := o.setup(&reconq.App{Client: r.Client()}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	})
}

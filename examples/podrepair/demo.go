package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) {
	o.node, o.container = demo.Node, cmp.Or(o.container, "check-network")
	pods := d.Kube.CoreV1().Pods(metav1.NamespaceDefault)
	runPod := func(name, node string, exitCode int) {
		d.Say("%s: on %s, its init container exits with %d", name, node, exitCode)
		pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node}}, metav1.CreateOptions{})
		d.Check(err)
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: o.container, Ready: exitCode == 0, State: exited(exitCode)}}
		pod.Status.InitContainerStatuses[0].State.Terminated.Message = o.message
		d.Must(pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}))
	}
	verb, reason, fate := "patch", "BrokenPodLabelled", "labelled"
	if o.action == "delete" {
		verb, reason, fate = "delete", "BrokenPodDeleted", "terminating"
	}
	d.Must(d.Kube.CoreV1().Nodes().Create(ctx, newNode(o.node), metav1.CreateOptions{}))
	d.Start(ctx)

	d.Say("The agent on %s will %s Pods whose init container %s exits with %d.", o.node, o.action, o.container, o.exitCode)
	runPod("healthy", o.node, 0)
	runPod("other-fault", o.node, o.exitCode%255+1)
	runPod("elsewhere", "node-2", o.exitCode)
	runPod("broken", o.node, o.exitCode)
	d.Expect(ctx, "the Events are", "["+reason+" on broken]", func() (string, error) {
		list, err := d.Kube.EventsV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		var events []string
		for _, event := range list.Items {
			events = append(events, event.Reason+" on "+event.Regarding.Name)
		}
		return fmt.Sprint(events), err
	})
	d.Expect(ctx, "the only change is that", "broken is "+fate, func() (string, error) {
		list, err := pods.List(ctx, metav1.ListOptions{})
		var changes []string
		for _, pod := range list.Items {
			if pod.DeletionTimestamp != nil {
				changes = append(changes, pod.Name+" is terminating")
			} else if pod.Labels[brokenLabel] != "" {
				changes = append(changes, pod.Name+" is labelled")
			}
		}
		return strings.Join(changes, ", "), err
	})

	if d.StaysUp {
		d.Say("The server will fail every repair of the next Pod.")
		d.Fail(apiserver.Fault{Verb: verb, Resource: "pods", Name: "stuck"})
		runPod("stuck", o.node, o.exitCode)
	}
}

func newNode(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func exited(code int) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: int32(code)}}
}

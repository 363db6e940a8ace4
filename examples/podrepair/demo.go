package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) error {
	o.node, o.container = demo.Node, cmp.Or(o.container, "check-network")
	_, err := d.Kube.CoreV1().Nodes().Create(ctx, newNode(o.node), metav1.CreateOptions{})
	if err := errors.Join(err, d.Start(ctx)); err != nil {
		return err
	}
	d.Say("The agent on %s will %s Pods whose init container %s exits with %d.", o.node, o.action, o.container, o.exitCode)
	u := user{d, o}
	err = errors.Join(
		u.runPod(ctx, "healthy", o.node, 0),
		u.runPod(ctx, "other-fault", o.node, o.exitCode%255+1),
		u.runPod(ctx, "elsewhere", "node-2", o.exitCode),
		u.runPod(ctx, "broken", o.node, o.exitCode),
	)
	if err != nil {
		return err
	}
	if err := u.awaitRepair(ctx, "broken"); err != nil {
		return err
	}
	if err := u.showPods(ctx); err != nil || !d.StaysUp {
		return err
	}

	d.Say("The server will fail every repair of the next Pod.")
	verb := "patch"
	if o.action == "delete" {
		verb = "delete"
	}
	if _, err := d.Server.Fail(apiserver.Fault{Verb: verb, Resource: "pods", Name: "stuck"}); err != nil {
		return err
	}
	return u.runPod(ctx, "stuck", o.node, o.exitCode)
}

// A user also plays the kubelets.
type user struct {
	*demo.Demo
	*options
}

func (u user) runPod(ctx context.Context, name, node string, exitCode int) error {
	pods := u.Kube.CoreV1().Pods(metav1.NamespaceDefault)
	pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	u.Say("%s: on %s, its init container exits with %d", name, node, exitCode)
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: u.container, Ready: exitCode == 0, State: exited(exitCode)}}
	pod.Status.InitContainerStatuses[0].State.Terminated.Message = u.message
	_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func newNode(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func exited(code int) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: int32(code)}}
}

func (u user) awaitRepair(ctx context.Context, name string) error {
	return u.Await(ctx, name+" has an Event", func() error {
		events, err := u.Kube.EventsV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if len(events.Items) != 1 || events.Items[0].Regarding.Name != name {
			return fmt.Errorf("there are %d Events, and not just its own", len(events.Items))
		}
		u.Say("Event on %s: %s: %s", name, events.Items[0].Reason, events.Items[0].Note)
		return nil
	})
}

func (u user) showPods(ctx context.Context) error {
	pods, err := u.Kube.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		fate := "left alone"
		switch {
		case pod.DeletionTimestamp != nil:
			fate = "terminating"
		case pod.Labels[brokenLabel] != "":
			fate = "labelled " + brokenLabel
		}
		if (fate == "left alone") == (pod.Name == "broken") {
			return fmt.Errorf("%s should not be %s", pod.Name, fate)
		}
		u.Say("%s: %s", pod.Name, fate)
	}
	return nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/examples/internal/app"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) demo(ctx context.Context, d *app.Demo) error {
	o.container = cmp.Or(o.container, "check-network")
	if err := d.Start(ctx); err != nil {
		return err
	}
	d.Say("The agent on %s will %s Pods whose init container %s exits with %d.", o.node, o.action, o.container, o.exitCode)
	s := story{d, o}
	err := errors.Join(
		s.runPod(ctx, "healthy", o.node, 0),
		s.runPod(ctx, "other-fault", o.node, o.exitCode%255+1),
		s.runPod(ctx, "elsewhere", "node-2", o.exitCode),
		s.runPod(ctx, "broken", o.node, o.exitCode),
	)
	if err != nil {
		return err
	}
	if err := s.awaitRepair(ctx, "broken"); err != nil {
		return err
	}
	if err := s.showPods(ctx); err != nil || !d.StaysUp {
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
	return s.runPod(ctx, "stuck", o.node, o.exitCode)
}

// A story plays the user and the kubelets.
type story struct {
	*app.Demo
	*options
}

func (s story) runPod(ctx context.Context, name, node string, exitCode int) error {
	pods := s.Kube.CoreV1().Pods(metav1.NamespaceDefault)
	pod, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{NodeName: node}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	s.Say("%s: on %s, its init container exits with %d", name, node, exitCode)
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: s.container, Ready: exitCode == 0, State: exited(exitCode)}}
	_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func exited(code int) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: int32(code)}}
}

func (s story) awaitRepair(ctx context.Context, name string) error {
	return s.Await(ctx, name+" has an Event", func() error {
		events, err := s.Kube.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if len(events.Items) != 1 || events.Items[0].InvolvedObject.Name != name {
			return fmt.Errorf("there are %d Events, and not just its own", len(events.Items))
		}
		s.Say("Event on %s: %s: %s", name, events.Items[0].Reason, events.Items[0].Message)
		return nil
	})
}

func (s story) showPods(ctx context.Context) error {
	pods, err := s.Kube.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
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
		s.Say("%s: %s", pod.Name, fate)
	}
	return nil
}

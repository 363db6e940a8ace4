package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) {
	o.node, o.stateFile = demo.Node, filepath.Join(d.Dir, "state.json")
	file, namespaces, pods := stateFile(o.stateFile), d.Kube.CoreV1().Namespaces(), d.Kube.CoreV1().Pods("shop")
	expect := func(want ...string) {
		d.Await(ctx, fmt.Sprint(want, " are enrolled"), func() error { return checkEnrolled(ctx, d, file, want) })
		d.Say("  in the file, and annotated: %v", want)
	}

	d.Say("The namespace shop is labelled %s=true. It has the Pods db, job, web and loner, which opts out.", enrolLabel)
	d.Must(d.Kube.CoreV1().Nodes().Create(ctx, newNode(o.node), metav1.CreateOptions{}))
	d.Must(namespaces.Create(ctx, newNamespace("shop", "true"), metav1.CreateOptions{}))
	for name, labels := range map[string]map[string]string{"web": nil, "db": nil, "job": nil, "loner": {enrolLabel: "false"}} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: corev1.PodSpec{NodeName: o.node}}
		d.Must(pods.Create(ctx, pod, metav1.CreateOptions{}))
	}

	d.Say("The state file lists ghost, which was deleted while the agent was down.")
	ghost := enrolment{Namespace: "shop", Name: "ghost", UID: "long-gone"}
	d.Check(file.save(enrolments{ghost.key(): ghost}))

	d.Say("The agent starts.")
	d.Start(ctx)
	expect("db", "job", "web")

	d.Say("job completes.")
	d.Must(pods.Patch(ctx, "job", types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status"))
	expect("db", "web")

	d.Say("db is deleted.")
	d.Check(pods.Delete(ctx, "db", *metav1.NewDeleteOptions(0)))
	expect("web")

	d.Say("The namespace's label is turned off.")
	d.Must(namespaces.Update(ctx, newNamespace("shop", "false"), metav1.UpdateOptions{}))
	expect()

	if d.StaysUp {
		d.Say("The label is turned on again, but the server will refuse to annotate web.")
		d.Fail(apiserver.Fault{Verb: "patch", Resource: "pods"})
		d.Must(namespaces.Update(ctx, newNamespace("shop", "true"), metav1.UpdateOptions{}))
	}
}

func newNode(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func newNamespace(name, enrol string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{enrolLabel: enrol}}}
}

func checkEnrolled(ctx context.Context, d *demo.Demo, file stateFile, want []string) error {
	enrolled, err1 := file.List(ctx)
	pods, err2 := d.Kube.CoreV1().Pods("shop").List(ctx, metav1.ListOptions{})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	var listed, annotated []string
	for key := range enrolled {
		listed = append(listed, key.Name)
	}
	slices.Sort(listed)
	for _, pod := range pods.Items {
		if pod.Annotations[enrolledAnnotation] == "true" {
			annotated = append(annotated, pod.Name)
		}
	}
	if !slices.Equal(listed, want) || !slices.Equal(annotated, want) {
		return fmt.Errorf("the file lists %v, and %v are annotated", listed, annotated)
	}
	return nil
}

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

func (o *options) story(ctx context.Context, d *demo.Demo) error {
	o.node, o.stateFile = demo.Node, filepath.Join(d.Dir, "state.json")
	file, namespaces, pods := stateFile(o.stateFile), d.Kube.CoreV1().Namespaces(), d.Kube.CoreV1().Pods("shop")
	create := func(name string, labels map[string]string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: corev1.PodSpec{NodeName: o.node}}
		_, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		return err
	}
	label := func(value string) error {
		_, err := namespaces.Update(ctx, newNamespace("shop", value), metav1.UpdateOptions{})
		return err
	}
	_, nodeErr := d.Kube.CoreV1().Nodes().Create(ctx, newNode(o.node), metav1.CreateOptions{})
	_, err := namespaces.Create(ctx, newNamespace("shop", "true"), metav1.CreateOptions{})
	ghost := enrolment{Namespace: "shop", Name: "ghost", UID: "long-gone"}
	err = errors.Join(nodeErr, err, file.save(enrolments{ghost.key(): ghost}),
		create("web", nil), create("db", nil), create("job", nil), create("loner", map[string]string{enrolLabel: "false"}))
	if err != nil {
		return err
	}
	d.Say("The namespace shop is labelled %s=true. It has the Pods db, job, web and loner, which opts out.", enrolLabel)
	d.Say("The state file lists ghost, which was deleted while the agent was down.")

	for _, step := range []struct {
		line string
		act  func() error
		want []string
	}{
		{"The agent starts.", func() error { return d.Start(ctx) }, []string{"db", "job", "web"}},
		{"job completes.", func() error {
			_, err := pods.Patch(ctx, "job", types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status")
			return err
		}, []string{"db", "web"}},
		{"db is deleted.", func() error { return pods.Delete(ctx, "db", *metav1.NewDeleteOptions(0)) }, []string{"web"}},
		{"The namespace's label is turned off.", func() error { return label("false") }, nil},
	} {
		d.Say("%s", step.line)
		if err := step.act(); err != nil {
			return err
		}
		if err := d.Await(ctx, fmt.Sprint(step.want, " are enrolled"), func() error { return checkEnrolled(ctx, d, file, step.want) }); err != nil {
			return err
		}
		d.Say("  in the file, and annotated: %v", step.want)
	}
	if !d.StaysUp {
		return nil
	}
	d.Say("The label is turned on again, but the server will refuse to annotate web.")
	if _, err := d.Server.Fail(apiserver.Fault{Verb: "patch", Resource: "pods"}); err != nil {
		return err
	}
	return label("true")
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

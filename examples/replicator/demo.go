package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/examples/internal/app"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) demo(ctx context.Context, d *app.Demo) error {
	o.namespaces = replicate + "=true"
	if err := d.Start(ctx); err != nil {
		return err
	}
	s := story{d}
	if err := s.expect(ctx, "platform/settings is annotated. blog and shop are labelled, and so is legacy, which has settings of its own.",
		"blog=blue legacy=grey platform=blue shop=blue",
		s.save(ctx, "legacy", "grey", nil), s.save(ctx, "platform", "blue", map[string]string{replicate: "true"}),
		s.label(ctx, "blog"), s.label(ctx, "shop"), s.label(ctx, "legacy")); err != nil {
		return err
	}
	if err := s.expect(ctx, "The source changes.", "blog=green legacy=grey platform=green shop=green",
		s.paint(ctx, "platform", "green")); err != nil {
		return err
	}
	if err := s.expect(ctx, "Someone paints shop's copy red, and deletes blog's.", "blog=green legacy=grey platform=green shop=green",
		s.paint(ctx, "shop", "red"), s.remove(ctx, "blog")); err != nil {
		return err
	}
	if err := s.expect(ctx, "The source is deleted.", "legacy=grey",
		s.remove(ctx, "platform")); err != nil || !d.StaysUp {
		return err
	}
	d.Say("The source returns, and the server will fail every write in shop.")
	if _, err := d.Server.Fail(apiserver.Fault{Verb: "create", Resource: "configmaps", Namespace: "shop"}); err != nil {
		return err
	}
	return s.save(ctx, "platform", "blue", map[string]string{replicate: "true"})
}

// A story is a user who looks after ConfigMaps named "settings", each with a colour.
type story struct{ *app.Demo }

func (s story) label(ctx context.Context, namespace string) error {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: map[string]string{replicate: "true"}}}
	_, err := s.Kube.CoreV1().Namespaces().Create(ctx, ns, metav1.CreateOptions{})
	return err
}

func (s story) save(ctx context.Context, namespace, colour string, annotations map[string]string) error {
	_, err := s.Kube.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "settings", Annotations: annotations},
		Data:       map[string]string{"colour": colour},
	}, metav1.CreateOptions{})
	return err
}

func (s story) paint(ctx context.Context, namespace, colour string) error {
	cm, err := s.Kube.CoreV1().ConfigMaps(namespace).Get(ctx, "settings", metav1.GetOptions{})
	if err != nil {
		return err
	}
	cm.Data["colour"] = colour
	_, err = s.Kube.CoreV1().ConfigMaps(namespace).Update(ctx, cm, metav1.UpdateOptions{})
	return err
}

func (s story) remove(ctx context.Context, namespace string) error {
	return s.Kube.CoreV1().ConfigMaps(namespace).Delete(ctx, "settings", metav1.DeleteOptions{})
}

// expect tells what was done, and waits until each namespace has the wanted colour.
func (s story) expect(ctx context.Context, done, want string, results ...error) error {
	if err := errors.Join(results...); err != nil {
		return err
	}
	s.Say("%s", done)
	return s.Await(ctx, "the cluster has "+want, func() error {
		list, err := s.Kube.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var colours []string
		for _, cm := range list.Items {
			colours = append(colours, cm.Namespace+"="+cm.Data["colour"])
		}
		if got := strings.Join(colours, " "); got != want {
			return fmt.Errorf("it has %s", got)
		}
		s.Say("  the cluster has %s", want)
		return nil
	})
}

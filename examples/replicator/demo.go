package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) error {
	o.namespaces = replicate + "=true"
	if err := d.Start(ctx); err != nil {
		return err
	}
	u := user{d}
	if err := u.expect(ctx, "platform/settings is annotated. blog and shop are labelled, and so is legacy, which has settings of its own.",
		"blog=blue legacy=grey platform=blue shop=blue",
		u.save(ctx, "legacy", "grey", nil), u.save(ctx, "platform", "blue", map[string]string{replicate: "true"}),
		u.label(ctx, "blog"), u.label(ctx, "shop"), u.label(ctx, "legacy")); err != nil {
		return err
	}
	if err := u.expect(ctx, "The source changes.", "blog=green legacy=grey platform=green shop=green",
		u.paint(ctx, "platform", "green")); err != nil {
		return err
	}
	if err := u.expect(ctx, "Someone paints shop's copy red, and deletes blog's.", "blog=green legacy=grey platform=green shop=green",
		u.paint(ctx, "shop", "red"), u.remove(ctx, "blog")); err != nil {
		return err
	}
	if err := u.expect(ctx, "The source is deleted.", "legacy=grey",
		u.remove(ctx, "platform")); err != nil || !d.StaysUp {
		return err
	}
	d.Say("The source returns, and the server will fail every write in shop.")
	if _, err := d.Server.Fail(apiserver.Fault{Verb: "create", Resource: "configmaps", Namespace: "shop"}); err != nil {
		return err
	}
	return u.save(ctx, "platform", "blue", map[string]string{replicate: "true"})
}

// A user looks after ConfigMaps named "settings", each with a colour.
type user struct{ *demo.Demo }

func (u user) label(ctx context.Context, namespace string) error {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: map[string]string{replicate: "true"}}}
	_, err := u.Kube.CoreV1().Namespaces().Create(ctx, ns, metav1.CreateOptions{})
	return err
}

func (u user) save(ctx context.Context, namespace, colour string, annotations map[string]string) error {
	_, err := u.Kube.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "settings", Annotations: annotations},
		Data:       map[string]string{"colour": colour},
	}, metav1.CreateOptions{})
	return err
}

func (u user) paint(ctx context.Context, namespace, colour string) error {
	cm, err := u.Kube.CoreV1().ConfigMaps(namespace).Get(ctx, "settings", metav1.GetOptions{})
	if err != nil {
		return err
	}
	cm.Data["colour"] = colour
	_, err = u.Kube.CoreV1().ConfigMaps(namespace).Update(ctx, cm, metav1.UpdateOptions{})
	return err
}

func (u user) remove(ctx context.Context, namespace string) error {
	return u.Kube.CoreV1().ConfigMaps(namespace).Delete(ctx, "settings", metav1.DeleteOptions{})
}

// expect tells what was done, and waits until each namespace has the wanted colour.
func (u user) expect(ctx context.Context, done, want string, results ...error) error {
	if err := errors.Join(results...); err != nil {
		return err
	}
	u.Say("%s", done)
	return u.Await(ctx, "the cluster has "+want, func() error {
		list, err := u.Kube.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{})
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
		u.Say("  the cluster has %s", want)
		return nil
	})
}

package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) error {
	o.rules = table{{"zone", "old-zone", true}, {"pool", "old-pool", false}}
	if err := d.Start(ctx); err != nil {
		return err
	}
	d.Say("old-zone follows zone, and is created if missing. old-pool follows pool only where it exists.")
	if err := errors.Join(
		join(ctx, d, "new", labels.Set{"zone": "a", "pool": "web"}),
		expect(ctx, d, "new", "old-zone=a,pool=web,zone=a"),
		join(ctx, d, "stale", labels.Set{"pool": "db", "old-pool": "web"}),
		expect(ctx, d, "stale", "old-pool=db,pool=db"),
	); err != nil || !d.StaysUp {
		return err
	}
	d.Say("The server will fail every write to the next Node.")
	if _, err := d.Server.Fail(apiserver.Fault{Verb: "patch", Resource: "nodes", Name: "stuck"}); err != nil {
		return err
	}
	return join(ctx, d, "stuck", labels.Set{"zone": "b"})
}

func join(ctx context.Context, d *demo.Demo, name string, set labels.Set) error {
	d.Say("%s: joins with %v", name, set)
	_, err := d.Kube.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set},
		Spec:       corev1.NodeSpec{ProviderID: "demo://" + name},
	}, metav1.CreateOptions{})
	return err
}

func expect(ctx context.Context, d *demo.Demo, name, want string) error {
	return d.Await(ctx, name+" has "+want, func() error {
		node, err := d.Kube.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if got := labels.Set(node.Labels).String(); got != want || node.Spec.ProviderID == "" {
			return fmt.Errorf("it has %s, and the providerID %q", got, node.Spec.ProviderID)
		}
		d.Say("%s: now has %s, and keeps the spec that the cache never held", name, want)
		return nil
	})
}

package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) {
	o.rules = table{{"zone", "old-zone", true}, {"pool", "old-pool", false}}
	nodes := d.Kube.CoreV1().Nodes()
	join := func(name string, set labels.Set) {
		d.Say("%s joins with %v.", name, set)
		d.Must(nodes.Create(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set},
			Spec:       corev1.NodeSpec{ProviderID: "demo://" + name},
		}, metav1.CreateOptions{}))
	}
	expect := func(name, want string) {
		d.Expect(ctx, name+" has", want, func() (string, error) {
			node, err := nodes.Get(ctx, name, metav1.GetOptions{})
			return fmt.Sprintf("%v and the providerID %s", labels.Set(node.Labels), node.Spec.ProviderID), err
		})
	}
	d.Start(ctx)

	d.Say("old-zone follows zone, and is created if missing. old-pool follows pool only where it exists.")
	d.Say("Each Node keeps its spec, which the cache never holds.")
	join("new", labels.Set{"zone": "a", "pool": "web"})
	expect("new", "old-zone=a,pool=web,zone=a and the providerID demo://new")
	join("stale", labels.Set{"pool": "db", "old-pool": "web"})
	expect("stale", "old-pool=db,pool=db and the providerID demo://stale")

	if d.StaysUp {
		d.Say("The server will fail every write to the next Node.")
		d.Fail(apiserver.Fault{Verb: "patch", Resource: "nodes", Name: "stuck"})
		join("stuck", labels.Set{"zone": "b"})
	}
}

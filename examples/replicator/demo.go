package main

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) {
	o.namespaces = replicate + "=true"
	core, marked := d.Kube.CoreV1(), map[string]string{replicate: "true"}
	create := func(namespace, colour string, annotations map[string]string) {
		d.Must(core.ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "settings", Annotations: annotations},
			Data:       map[string]string{"colour": colour},
		}, metav1.CreateOptions{}))
	}
	paint := func(namespace, colour string) {
		patch := fmt.Appendf(nil, `{"data": {"colour": %q}}`, colour)
		d.Must(core.ConfigMaps(namespace).Patch(ctx, "settings", types.MergePatchType, patch, metav1.PatchOptions{}))
	}
	expect := func(want string) {
		d.Expect(ctx, "the cluster has", want, func() (string, error) {
			list, err := core.ConfigMaps("").List(ctx, metav1.ListOptions{})
			var colours []string
			for _, cm := range list.Items {
				colours = append(colours, cm.Namespace+"="+cm.Data["colour"])
			}
			return strings.Join(colours, " "), err
		})
	}
	d.Start(ctx)

	d.Say("platform/settings is annotated. blog and shop are labelled, and so is legacy, which has settings of its own.")
	create("legacy", "grey", nil)
	create("platform", "blue", marked)
	for _, name := range []string{"blog", "shop", "legacy"} {
		d.Must(core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: marked}}, metav1.CreateOptions{}))
	}
	expect("blog=blue legacy=grey platform=blue shop=blue")

	d.Say("The source changes.")
	paint("platform", "green")
	expect("blog=green legacy=grey platform=green shop=green")

	d.Say("Someone paints shop's copy red, and deletes blog's.")
	paint("shop", "red")
	d.Check(core.ConfigMaps("blog").Delete(ctx, "settings", metav1.DeleteOptions{}))
	expect("blog=green legacy=grey platform=green shop=green")

	d.Say("The source is deleted.")
	d.Check(core.ConfigMaps("platform").Delete(ctx, "settings", metav1.DeleteOptions{}))
	expect("legacy=grey")

	if d.StaysUp {
		d.Say("The source returns, and the server will fail every write in shop.")
		d.Fail(apiserver.Fault{Verb: "create", Resource: "configmaps", Namespace: "shop"})
		create("platform", "blue", marked)
	}
}

package main

import (
	"context"
	_ "embed"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

//go:embed demo-crd.yaml
var crdYAML []byte

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func (o *options) story(ctx context.Context, d *demo.Demo) {
	user := dynamic.NewForConfigOrDie(d.Config)
	services, exports := d.Kube.CoreV1().Services("shop"), user.Resource(exportResource("v1beta1")).Namespace("shop")
	create := func(name string) { d.Must(services.Create(ctx, newService("shop", name), metav1.CreateOptions{})) }
	expect := func(want string) {
		d.Expect(ctx, "the exports are", want, func() (string, error) {
			list, err := exports.List(ctx, metav1.ListOptions{})
			if err != nil {
				return "", err
			}
			var names []string
			for _, export := range list.Items {
				names = append(names, export.GetName())
			}
			return fmt.Sprint(names), nil
		})
	}

	d.Say("The namespace shop has the Services db and web. The cluster has no ServiceExport CRD.")
	create("db")
	create("web")
	d.Start(ctx)

	d.Say("The CRD is installed.")
	d.Check(installCRD(ctx, user))
	expect("[db web]")

	d.Say("Someone deletes the export of web, and it returns.")
	d.Check(exports.Delete(ctx, "web", metav1.DeleteOptions{}))
	expect("[db web]")

	d.Say("db is labelled %s=true.", excludeLabel)
	db := newService("shop", "db")
	db.Labels = map[string]string{excludeLabel: "true"}
	d.Must(services.Update(ctx, db, metav1.UpdateOptions{}))
	expect("[web]")

	d.Say("The Service cart is created.")
	create("cart")
	expect("[cart web]")

	if d.StaysUp {
		d.Say("The server will refuse to export the next Service.")
		d.Fail(apiserver.Fault{Verb: "create", Resource: "serviceexports"})
		create("stuck")
	}
}

func newService(namespace, name string) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func installCRD(ctx context.Context, user dynamic.Interface) error {
	var crd unstructured.Unstructured
	if err := yaml.Unmarshal(crdYAML, &crd); err != nil {
		return err
	}
	_, err := user.Resource(crdResource).Create(ctx, &crd, metav1.CreateOptions{})
	return err
}

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"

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

func (o *options) story(ctx context.Context, d *demo.Demo) error {
	user, err := dynamic.NewForConfig(d.Config)
	if err != nil {
		return err
	}
	services, exports := d.Kube.CoreV1().Services("shop"), user.Resource(exportResource("v1beta1")).Namespace("shop")
	create := func(name string) error {
		_, err := services.Create(ctx, newService("shop", name), metav1.CreateOptions{})
		return err
	}
	if err := errors.Join(create("db"), create("web"), d.Start(ctx)); err != nil {
		return err
	}
	d.Say("The namespace shop has the Services db and web. The cluster has no ServiceExport CRD.")

	for _, step := range []struct {
		line string
		act  func() error
		want []string
	}{
		{"The CRD is installed.", func() error { return installCRD(ctx, user) }, []string{"db", "web"}},
		{"Someone deletes the export of web, and it returns.", func() error {
			return exports.Delete(ctx, "web", metav1.DeleteOptions{})
		}, []string{"db", "web"}},
		{"db is labelled " + excludeLabel + "=true.", func() error {
			db := newService("shop", "db")
			db.Labels = map[string]string{excludeLabel: "true"}
			_, err := services.Update(ctx, db, metav1.UpdateOptions{})
			return err
		}, []string{"web"}},
		{"The Service cart is created.", func() error { return create("cart") }, []string{"cart", "web"}},
	} {
		d.Say("%s", step.line)
		if err := step.act(); err != nil {
			return err
		}
		if err := awaitExports(ctx, d, exports, step.want); err != nil {
			return err
		}
	}
	if !d.StaysUp {
		return nil
	}
	d.Say("The server will refuse to export the next Service.")
	if _, err := d.Server.Fail(apiserver.Fault{Verb: "create", Resource: "serviceexports"}); err != nil {
		return err
	}
	return create("stuck")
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

func awaitExports(ctx context.Context, d *demo.Demo, exports dynamic.ResourceInterface, want []string) error {
	return d.Await(ctx, fmt.Sprint("the exports are ", want), func() error {
		list, err := exports.List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var names []string
		for _, export := range list.Items {
			names = append(names, export.GetName())
		}
		if !slices.Equal(names, want) {
			return fmt.Errorf("they are %v", names)
		}
		d.Say("  exported: %v", names)
		return nil
	})
}

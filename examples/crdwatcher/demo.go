package main

import (
	"context"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

const demoAnnotation = "example.com/version"

var widgets = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

func (o *options) story(ctx context.Context, d *demo.Demo) {
	var printed transcript
	*o = options{group: widgets.Group, annotation: demoAnnotation, minVersion: "v1.2.0", out: &printed}
	user := dynamic.NewForConfigOrDie(d.Config)
	apply := func(r schema.GroupVersionResource, obj *unstructured.Unstructured) {
		d.Must(user.Resource(r).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "user"}))
	}
	expect := func(want string) {
		var got []string
		d.Expect(ctx, "the watcher prints", want, func() (string, error) {
			got = append(got, printed.take()...)
			return strings.Join(got, "; "), nil
		})
	}
	d.Start(ctx)

	d.Say("The widget CRD is installed at v1.1.0, below the minimum of %s, and a widget is made.", o.minVersion)
	apply(crdResource, widgetCRD("v1.1.0", "v1"))
	apply(widgets, widget("first"))

	d.Say("The CRD is upgraded to v1.10.0.")
	apply(crdResource, widgetCRD("v1.10.0", "v1"))
	expect("widgets.example.com: watching v1; widgets.example.com: Added first")

	d.Say("The widget is deleted.")
	d.Check(user.Resource(widgets).Delete(ctx, "first", metav1.DeleteOptions{}))
	expect("widgets.example.com: Deleted first")

	d.Say("The CRD is removed.")
	d.Check(user.Resource(crdResource).Delete(ctx, "widgets.example.com", metav1.DeleteOptions{}))
	expect("widgets.example.com: stopped watching v1")

	if d.StaysUp {
		d.Say("The CRD returns, and the server will fail every attempt to read it.")
		d.Fail(apiserver.Fault{Verb: "get", Resource: crdResource.Resource})
		apply(crdResource, widgetCRD("v1.10.0", "v1"))
	}
}

// widgetCRD returns a release of a CRD that stores v1, and serves the given ones of v1 and v2.
func widgetCRD(release string, served ...string) *unstructured.Unstructured {
	var versions []any
	for _, name := range []string{"v2", "v1"} {
		versions = append(versions, map[string]any{"name": name, "served": slices.Contains(served, name), "storage": name == "v1"})
	}
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": crdResource.GroupVersion().String(),
		"kind":       "CustomResourceDefinition",
		"metadata":   map[string]any{"name": "widgets.example.com", "annotations": map[string]any{demoAnnotation: release}},
		"spec": map[string]any{
			"group": widgets.Group, "scope": "Cluster", "versions": versions,
			"names": map[string]any{"kind": "Widget", "plural": widgets.Resource},
		},
	}}
}

func widget(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": widgets.GroupVersion().String(), "kind": "Widget", "metadata": map[string]any{"name": name},
	}}
}

// A transcript collects what the watcher prints, which is one line a write.
type transcript struct {
	mu    sync.Mutex
	lines []string
}

func (t *transcript) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, strings.TrimSpace(string(line)))
	return len(line), nil
}

func (t *transcript) take() (lines []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines, t.lines = t.lines, nil
	return lines
}

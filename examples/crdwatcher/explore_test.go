package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func applying(resource schema.GroupVersionResource, obj *unstructured.Unstructured) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		_, err := dynamic.NewForConfigOrDie(cfg).Resource(resource).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "user"})
		return err
	}
}

func deleting(resource schema.GroupVersionResource, name string) informertest.Actor {
	return func(ctx context.Context, cfg *rest.Config) error {
		return dynamic.NewForConfigOrDie(cfg).Resource(resource).Delete(ctx, name, metav1.DeleteOptions{})
	}
}

// believed returns the widgets that a reader of these lines takes to exist.
func believed(lines []string) []string {
	names := sets.New[string]()
	for _, line := range lines {
		switch words := strings.Fields(line); words[1] {
		case "Added":
			names.Insert(words[2])
		case "Deleted":
			names.Delete(words[2])
		case "stopped":
			names.Clear()
		}
	}
	return sets.List(names)
}

func TestNoFaultLeavesAReaderWithTheWrongWidgets(t *testing.T) {
	informertest.Explore(t, func() informertest.Scenario {
		printed := new(transcript)
		return informertest.Scenario{
			Cluster: []informertest.Option{informertest.WithFiles("rbac.yaml")},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				printed.take() // A new process prints everything again.
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:crdwatcher"
				o := options{group: widgets.Group, annotation: demoAnnotation, out: printed}
				return reconq.Run(ctx, cfg, "crdwatcher", o.setup)
			},
			Steps: []informertest.Actor{
				applying(crdResource, widgetCRD("v1.2.0", "v1")),
				applying(widgets, widget("old")),
				deleting(crdResource, "widgets.example.com"),
				applying(crdResource, widgetCRD("v1.3.0", "v1")),
				applying(widgets, widget("new")),
			},
			Finally: func(context.Context, *rest.Config) error {
				lines := printed.take()
				if strings.Join(believed(lines), " ") != "new" {
					return fmt.Errorf("it printed %q", lines)
				}
				return nil
			},
		}
	})
}

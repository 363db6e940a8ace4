// Serviceexport offers a cluster's Services to the rest of its cluster set, by
// giving each a ServiceExport (multicluster.x-k8s.io) that the Service owns.
//
//	serviceexport -exclude-namespaces kube-system,monitoring
//	serviceexport -demo
//
// It leaves out the Services that are in an excluded namespace, are labelled
// reconq.example.com/no-export=true or have the type ExternalName, and the API
// server's own. When a Service becomes excluded its export is deleted, and when it
// is deleted the garbage collector takes the export too. An export that someone
// else made is never touched.
//
// The CRD may be installed, removed and installed again while the program runs, and
// may serve v1beta1, v1alpha1 or both. The example shows how little that takes: an
// Optional informer for each version, read with Fetch.
package main

import (
	"flag"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

type options struct {
	excludeNamespaces string
}

func main() {
	var o options
	flag.StringVar(&o.excludeNamespaces, "exclude-namespaces", "kube-system", "export nothing from these `namespaces`, separated by commas")
	demo.Main("serviceexport", o.setup, o.story)
	reconq.Main("serviceexport", o.setup)
}

func (o *options) setup(app *reconq.App) error {
	excluded := strings.FieldsFunc(o.excludeNamespaces, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, name := range excluded {
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
			return reconq.FlagErrorf("-exclude-namespaces: %q is not a namespace's name: %s", name, strings.Join(problems, "; "))
		}
	}
	e := &exporter{
		excludedNamespaces: excluded,
		services:           informer.New[*corev1.Service](app.Client),
		exports:            map[string]*informer.Informer[*unstructured.Unstructured]{},
	}
	for _, version := range exportVersions {
		e.exports[version] = informer.NewDynamic(app.Client, exportResource(version), informer.Filter[*unstructured.Unstructured]{}, informer.Optional())
	}
	q := queue.New("services", queue.WithReconciler(e.reconcile), queue.WithWorkers(4))
	e.services.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Add(q)
	return nil
}

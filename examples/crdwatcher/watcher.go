package main

import (
	"context"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

type metadata = metav1.PartialObjectMetadata

type watcher struct {
	registry
	client      *informer.Client
	crds        *informer.Informer[*metadata]
	definitions *informer.Writer[*unstructured.Unstructured]
	minimum     minimum
	out         *log.Logger
	watches     map[schema.GroupResource]watch // only the queue's one worker uses it
}

type watch struct {
	version string
	objects *informer.Informer[*metadata]
	printer *printer
}

func newWatcher(client *informer.Client, group string, m minimum, out *log.Logger) (*watcher, informer.Runner) {
	w := &watcher{client: client, minimum: m, out: out, watches: map[schema.GroupResource]watch{}}
	w.definitions = informer.NewDynamicWriter(client, crdResource)
	w.crds = informer.NewMetadata(client, crdResource, informer.Filter[*metadata]{
		ObjectFilter: func(crd *metadata) bool { return schema.ParseGroupResource(crd.Name).Group == group },
	})
	q := queue.New("crds", queue.WithReconciler(w.reconcile))
	w.crds.AddEventHandler(handler.ObjectHandler(q.AddObject))
	return w, q
}

func (w *watcher) reconcile(ctx context.Context, key types.NamespacedName) error {
	version, isGone, err := w.versionToWatch(ctx, key)
	resource := schema.ParseGroupResource(key.Name) // A CRD's name is plural.group.
	old := w.watches[resource]
	if err != nil || version == old.version {
		return err
	}
	if old.objects != nil {
		old.objects.Close()
		old.printer.stop(isGone)
		delete(w.watches, resource)
		w.out.Printf("%s: stopped watching %s", resource, old.version)
	}
	if version != "" {
		w.out.Printf("%s: watching %s", resource, version)
		// The informer is Optional, because discovery may lag behind the CRD's creation and its deletion.
		objects := informer.NewMetadata(w.client, resource.WithVersion(version), informer.Filter[*metadata]{}, informer.Optional())
		p := &printer{out: w.out, resource: resource, present: sets.New[string]()}
		objects.AddEventHandler(handler.Events(p.onEvent))
		w.watches[resource] = watch{version, objects, p}
	}
	w.setKnown(resource, version != "")
	return nil
}

// versionToWatch returns "" for a CRD that is gone, too old or not served.
func (w *watcher) versionToWatch(ctx context.Context, key types.NamespacedName) (version string, isGone bool, err error) {
	crd, err := w.crds.Get(key)
	if crd == nil {
		return "", true, err
	}
	if reason := w.minimum.check(crd.Annotations); reason != nil {
		klog.FromContext(ctx).Info("Ignoring a CRD", "reason", reason)
		return "", false, nil
	}
	// The cached metadata does not say which versions are served, so the CRD is read from the server. A change
	// to those versions still queues the key.
	live, err := w.definitions.GetLive(ctx, key)
	if live == nil {
		return "", true, err
	}
	version, err = servedVersion(live)
	return version, false, err
}

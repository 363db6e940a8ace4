package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const (
	replicate = "reconq.example.com/replicate" // "true" on a source
	copyOf    = "reconq.example.com/copy-of"   // the source's "namespace/name", on a copy
	copyUID   = "reconq.example.com/copy-uid"  // the copy's own UID, or pending

	pending = "pending" // An object has no UID until it has been created.
)

type options struct{ namespaces string }

func (o *options) setup(app *reconq.App) error {
	if _, err := labels.Parse(o.namespaces); err != nil {
		return reconq.FlagErrorf("-namespace-selector: %w", err)
	}
	configMaps := informer.New[*corev1.ConfigMap](app.Client)
	namespaces := informer.NewFiltered(app.Client, informer.Filter[*corev1.Namespace]{LabelSelector: o.namespaces})
	r := &replicator{configMaps, namespaces, informer.NewIndex(configMaps, sourceOf)}
	q := queue.New("replicator", queue.WithReconciler(r.reconcile), queue.WithWorkers(4))
	configMaps.AddEventHandler(handler.Map(q, sourceOf))
	app.Add(q)
	return nil
}

// sourceOf returns the key of a copy's source, or a source's own. A copy that
// someone saved under another name, or in its source's place, is not a copy.
func sourceOf(cm *corev1.ConfigMap) []types.NamespacedName {
	if namespace, ok := strings.CutSuffix(cm.Annotations[copyOf], "/"+cm.Name); ok && namespace != cm.Namespace {
		return []types.NamespacedName{{Namespace: namespace, Name: cm.Name}}
	}
	if cm.Annotations[replicate] == "true" {
		return []types.NamespacedName{{Namespace: cm.Namespace, Name: cm.Name}}
	}
	return nil
}

type replicator struct {
	configMaps *informer.Informer[*corev1.ConfigMap]
	namespaces *informer.Informer[*corev1.Namespace]
	bySource   *informer.Index[*corev1.ConfigMap, types.NamespacedName]
}

func (r *replicator) reconcile(ctx context.Context, key types.NamespacedName) error {
	family, err := r.bySource.Lookup(key) // the source, if it still is one, and its copies
	if err != nil {
		return err
	}
	var errs []error // One namespace's failure stops no other.
	wanted := map[string]bool{key.Namespace: true}
	if i := slices.IndexFunc(family, func(cm *corev1.ConfigMap) bool { return cm.Namespace == key.Namespace }); i >= 0 {
		namespaces, err := r.namespaces.FetchList(ctx, "", nil)
		if err != nil {
			return err
		}
		for _, ns := range namespaces {
			if ns.Name != key.Namespace && ns.DeletionTimestamp == nil {
				wanted[ns.Name] = true
				errs = append(errs, r.copyTo(ctx, ns.Name, family[i]))
			}
		}
	}
	for _, cm := range family {
		if !wanted[cm.Namespace] {
			errs = append(errs, r.remove(ctx, cm))
		}
	}
	return errors.Join(errs...)
}

func (r *replicator) copyTo(ctx context.Context, namespace string, source *corev1.ConfigMap) error {
	origin := source.Namespace + "/" + source.Name
	cm, err := r.configMaps.Fetch(ctx, types.NamespacedName{Namespace: namespace, Name: source.Name})
	switch {
	case err != nil:
	case cm == nil: // The next run marks the new copy with its UID.
		meta := metav1.ObjectMeta{Namespace: namespace, Name: source.Name, Annotations: map[string]string{copyOf: origin, copyUID: pending}}
		_, err = r.configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: source.Data, BinaryData: source.BinaryData})
	case cm.Annotations[copyOf] != origin: // The ConfigMap is someone else's. Fetch queues the key again if it goes.
	case cm.Immutable != nil && *cm.Immutable: // The copy cannot be repaired, so the next run makes a new one.
		err = r.configMaps.Delete(ctx, cm, informer.IfUnchanged())
	default:
		_, err = r.configMaps.Modify(ctx, cm, func(cm *corev1.ConfigMap) {
			cm.Data, cm.BinaryData = source.Data, source.BinaryData
			cm.Annotations[copyUID] = string(cm.UID)
		})
	}
	return err
}

// remove deletes a copy that is no longer wanted. A ConfigMap that a user has made
// from a copy has the copy's annotations, but not its UID, and so is spared.
func (r *replicator) remove(ctx context.Context, cm *corev1.ConfigMap) error {
	if mark := cm.Annotations[copyUID]; mark != string(cm.UID) && mark != pending {
		klog.FromContext(ctx).Info("Leaving alone a copy that is not marked with its own UID", "copy", klog.KObj(cm))
		return nil
	}
	return r.configMaps.Delete(ctx, cm, informer.IfUnchanged()) // IfUnchanged spares a copy that has just been handed over.
}

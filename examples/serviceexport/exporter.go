package main

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
)

const excludeLabel = "reconq.example.com/no-export"

// exportVersions are the versions that are known to fit, the preferred one first.
var exportVersions = []string{"v1beta1", "v1alpha1"}

func exportResource(version string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "multicluster.x-k8s.io", Version: version, Resource: "serviceexports"}
}

type exporter struct {
	excludedNamespaces []string
	services           *informer.Informer[*corev1.Service]
	exports            map[string]*informer.Informer[*unstructured.Unstructured] // by version
	reportUnserved     sync.Once
}

func (e *exporter) reconcile(ctx context.Context, key types.NamespacedName) error {
	service, err := e.services.Get(key)
	if service == nil || service.DeletionTimestamp != nil {
		return err
	}
	for _, version := range exportVersions {
		// Fetch brings the key back when the export changes or goes, and when the version arrives.
		export, err := e.exports[version].Fetch(ctx, key)
		switch {
		case errors.Is(err, informer.ErrNotServed):
			continue
		case export == nil && err == nil && !e.excludes(service):
			return e.export(ctx, version, service)
		case export != nil && e.excludes(service) && metav1.IsControlledBy(export, service):
			klog.FromContext(ctx).Info("Withdrawing the export of an excluded Service")
			return e.exports[version].Delete(ctx, export)
		}
		return err
	}
	e.reportUnserved.Do(func() {
		klog.FromContext(ctx).Info("Exporting nothing until the cluster serves ServiceExports", "versions", exportVersions)
	})
	return nil
}

func (e *exporter) excludes(service *corev1.Service) bool {
	return slices.Contains(e.excludedNamespaces, service.Namespace) ||
		service.Labels[excludeLabel] == "true" ||
		service.Spec.Type == corev1.ServiceTypeExternalName ||
		service.Namespace == metav1.NamespaceDefault && service.Name == "kubernetes"
}

func (e *exporter) export(ctx context.Context, version string, service *corev1.Service) error {
	export := newExport(version, service.Namespace, service.Name)
	export.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID, Controller: new(true)}})
	_, err := e.exports[version].Create(ctx, export)
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil // The namespace is gone or going, and the Service with it.
	}
	if err == nil {
		klog.FromContext(ctx).Info("Exported a Service")
	}
	return err
}

func newExport(version, namespace, name string) *unstructured.Unstructured {
	export := new(unstructured.Unstructured)
	export.SetGroupVersionKind(exportResource(version).GroupVersion().WithKind("ServiceExport"))
	export.SetNamespace(namespace)
	export.SetName(name)
	return export
}

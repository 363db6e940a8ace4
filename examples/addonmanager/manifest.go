package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	modeLabel        = "addonmanager.kubernetes.io/mode"
	reconcileMode    = "Reconcile"
	ensureExistsMode = "EnsureExists"

	// clusterServiceLabel is Kubernetes' older way to ask for Reconcile.
	clusterServiceLabel = "kubernetes.io/cluster-service"
)

// modeOf returns "" if obj has no mode, or an unknown one.
func modeOf(obj *object) string {
	switch labels := obj.GetLabels(); {
	case labels[modeLabel] == ensureExistsMode:
		return ensureExistsMode
	case labels[modeLabel] == reconcileMode || labels[clusterServiceLabel] == "true":
		return reconcileMode
	}
	return ""
}

// A manifest is one object that a file asks for.
type manifest struct {
	*object
	source string // "path: document 2"
}

// parseFile returns all of a file's manifests, or none and its first mistake. No
// error quotes the file, which may hold a Secret.
func parseFile(f file) ([]manifest, error) {
	if f.problem != "" {
		return nil, errors.New(f.problem)
	}
	documents, err := decode(f.content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	var manifests []manifest
	for i, document := range documents {
		manifests, err = appendManifests(manifests, fieldsOf(document), fmt.Sprintf("%s: document %d", f.path, i+1))
		if err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

func appendManifests(manifests []manifest, fields map[string]any, source string) (_ []manifest, err error) {
	obj := &object{Object: fields}
	itemKind, isList := strings.CutSuffix(obj.GetKind(), "List")
	if items, ok := fields["items"].([]any); ok && isList && obj.GetName() == "" {
		for i, value := range items {
			item := fieldsOf(value)
			if item != nil && item["apiVersion"] == nil && item["kind"] == nil { // A server's list leaves these out of its items.
				item["apiVersion"], item["kind"] = obj.GetAPIVersion(), itemKind
			}
			manifests, err = appendManifests(manifests, item, fmt.Sprintf("%s, item %d", source, i+1))
			if err != nil {
				return nil, err
			}
		}
		return manifests, nil
	}
	if err := check(obj); err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	dropServerFields(obj)
	encodeStringData(obj)
	if isRBAC(obj) && fields["aggregationRule"] != nil {
		delete(fields, "rules") // The rules belong to the controller that aggregates them.
	}
	if mode := modeOf(obj); mode != "" {
		obj.SetLabels(with(obj.GetLabels(), modeLabel, mode)) // The watches select by this label.
	}
	return append(manifests, manifest{obj, source}), nil
}

// check is strict about metadata, where Unstructured's getters would take a value
// of the wrong type for none.
func check(obj *object) error {
	if kind := obj.GroupVersionKind(); kind.Version == "" || kind.Kind == "" || obj.GetName() == "" {
		return errors.New("an object needs apiVersion, kind and metadata.name, as text")
	}
	metadata := fieldsOf(obj.Object["metadata"])
	if _, ok := metadata["namespace"].(string); !ok && metadata["namespace"] != nil {
		return errors.New("metadata.namespace must be text: put it in quotes")
	}
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedNullCoercingStringMap(metadata, field); err != nil && metadata[field] != nil {
			return fmt.Errorf("metadata.%s must map names to text: put numbers, true and false in quotes", field)
		}
	}
	return nil
}

// dropServerFields removes what kubectl get leaves in a file, and apply refuses.
func dropServerFields(obj *object) {
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
}

// encodeStringData moves a Secret's stringData into its data. The server would do
// that too, but then keep a key after the manifest has dropped it.
func encodeStringData(obj *object) {
	plain, ok := obj.Object["stringData"].(map[string]any)
	if !ok || keyOf(obj).kind != secretKind {
		return
	}
	for name, value := range plain {
		text, ok := value.(string)
		if ok && unstructured.SetNestedField(obj.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", name) == nil {
			delete(plain, name) // A value that is not text stays, for the server to refuse.
		}
	}
	if len(plain) == 0 {
		delete(obj.Object, "stringData")
	}
}

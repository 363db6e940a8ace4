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
)

// A manifest is one object that a file asks for.
type manifest struct {
	*object
	source string // "path:line"
}

// parseFile returns all of a file's manifests, or none and its first mistake. No
// error quotes the file, which may hold a Secret.
func parseFile(f file) ([]manifest, error) {
	if f.problem != "" {
		return nil, errors.New(f.problem)
	}
	documents, err := decode(f)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", f.path, err)
	}
	var manifests []manifest
	for _, d := range documents {
		if manifests, err = appendManifests(manifests, d.value, fmt.Sprintf("%s:%d", f.path, d.line)); err != nil {
			return nil, err
		}
	}
	return manifests, nil
}

func appendManifests(manifests []manifest, value any, source string) (_ []manifest, err error) {
	if value == nil {
		return manifests, nil // an empty document
	}
	fields, _ := value.(map[string]any)
	obj := &object{Object: fields}
	if items, ok := fields["items"].([]any); ok && strings.HasSuffix(obj.GetKind(), "List") && obj.GetName() == "" {
		for i, item := range items {
			if manifests, err = appendManifests(manifests, item, fmt.Sprintf("%s, item %d", source, i+1)); err != nil {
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
	return append(manifests, manifest{obj, source}), nil
}

// check is strict about metadata, where Unstructured's getters would take a value
// of the wrong type for none.
func check(obj *object) error {
	if kind := obj.GroupVersionKind(); kind.Version == "" || kind.Kind == "" || obj.GetName() == "" {
		return errors.New("an object needs apiVersion, kind and metadata.name, as text")
	}
	metadata, _ := obj.Object["metadata"].(map[string]any)
	if _, ok := metadata["namespace"].(string); !ok && metadata["namespace"] != nil {
		return errors.New("metadata.namespace must be text: put it in quotes")
	}
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedNullCoercingStringMap(metadata, field); err != nil && metadata[field] != nil {
			return fmt.Errorf("metadata.%s must map names to text: put numbers, true and false in quotes", field)
		}
	}
	if mode := obj.GetLabels()[modeLabel]; mode != reconcileMode && mode != ensureExistsMode {
		return fmt.Errorf("the label %s must be %s or %s", modeLabel, reconcileMode, ensureExistsMode)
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
			delete(plain, name) // the rest is the server's to judge
		}
	}
	if len(plain) == 0 {
		delete(obj.Object, "stringData")
	}
}

package informer

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A Filter chooses and trims what an informer holds. The zero value keeps
// everything.
//
// An object that starts to match is an add, and one that stops is a delete, after
// which the controller cannot see it: a finalizer left on it is stranded.
//
// ObjectFilter and Transform must depend on the object alone, be safe for
// concurrent use, and neither block nor write to the cluster. If one panics, that
// object is unavailable until it changes.
type Filter[T Object] struct {
	// These are applied by the server, so what they exclude costs nothing.
	Namespace, LabelSelector, FieldSelector string

	// Namespaces is a set that may change while running. It excludes Namespace.
	Namespaces *Namespaces

	// ObjectFilter is applied here, before Transform, and must not change the
	// object. It saves memory only beside a Transform: without one the cache is
	// shared with other informers, and holds what any of them may need.
	ObjectFilter func(T) bool

	// Transform trims an object before it is cached. It may change its argument.
	// The name, namespace, UID and resourceVersion are kept whatever it returns.
	//
	// A trimmed object must never be written back. So once a Client transforms a
	// type, Modify reads the live object first, and Update is refused.
	Transform func(T) T
}

// describe words the filter for people.
func (f Filter[T]) describe() string {
	var parts []string
	add := func(set bool, text string) {
		if set {
			parts = append(parts, text)
		}
	}
	add(f.Namespace != "", "namespace "+f.Namespace)
	add(f.Namespaces != nil, "some namespaces")
	add(f.LabelSelector != "", "labels "+f.LabelSelector)
	add(f.FieldSelector != "", "fields "+f.FieldSelector)
	add(f.ObjectFilter != nil, "object filter")
	add(f.Transform != nil, "transform")
	return strings.Join(parts, "; ")
}

// selectors are what the server filters by.
type selectors struct {
	labels labels.Selector
	fields fields.Selector
}

func (f Filter[T]) parse() (s selectors, err error) {
	if f.Namespace != "" && f.Namespaces != nil {
		return s, misusef("a Filter cannot have both Namespace and Namespaces")
	}
	if f.Namespace != "" {
		if err := validateNamespace(f.Namespace); err != nil {
			return s, err
		}
	}
	if s.labels, err = labels.Parse(f.LabelSelector); err != nil {
		return s, misusef("label selector %q: %w", f.LabelSelector, err)
	}
	if s.fields, err = fields.ParseSelector(f.FieldSelector); err != nil {
		return s, misusef("field selector %q: %w", f.FieldSelector, err)
	}
	return s, nil
}

func validateNamespace(name string) error {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return misusef("namespace %q: %s", name, problems[0])
	}
	return nil
}

// canBeLeft reports whether an object can stop matching and still exist. A watch
// reports that exactly as it reports a deletion.
func (s selectors) canBeLeft() bool {
	for _, r := range s.fields.Requirements() {
		if r.Field != "metadata.name" && r.Field != "metadata.namespace" {
			return true
		}
	}
	return !s.labels.Empty()
}

// match judges obj as the server would. It is unsure of a field that is not a
// plain value at that path: the server has its own aliases and defaults.
func (s selectors) match(obj Object) (matches, sure bool) {
	if !s.labels.Matches(labels.Set(obj.GetLabels())) {
		return false, true
	}
	if s.fields.Empty() {
		return true, true
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj) // nil leaves every field unsure
	sure = true
	for _, r := range s.fields.Requirements() {
		switch value, _, _ := unstructured.NestedFieldNoCopy(content, strings.Split(r.Field, ".")...); value.(type) {
		case string, bool, int64:
			if (fmt.Sprint(value) == r.Value) == (r.Operator == "!=") {
				return false, true
			}
		default:
			sure = false
		}
	}
	return true, sure
}

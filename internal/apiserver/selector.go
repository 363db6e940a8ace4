package apiserver

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// A selector picks the objects of a list or a watch.
type selector struct {
	res       *resource
	namespace string
	labels    labels.Selector
	fields    fields.Selector
}

// zeroFields are the values of built-in fields that are omitted and not strings.
var zeroFields = map[string]string{
	"spec.hostNetwork":   "false",
	"spec.unschedulable": "false",
	"status.replicas":    "0",
	"status.successful":  "0",
}

// path returns where a field label's value is, or "" if it is not selectable.
func (s selector) path(label string) string {
	if label == "metadata.name" || label == "metadata.namespace" {
		return label
	}
	return s.res.fields[label]
}

func (s selector) validate() error {
	for _, term := range s.fields.Requirements() {
		if s.path(term.Field) == "" {
			return badRequest("field label not supported: %s", term.Field)
		}
	}
	return nil
}

// pick returns the objects that match, in the order of a list.
func (s selector) pick(objects map[key]*object) []*object {
	var keys []key
	for k, obj := range objects {
		if s.matches(obj) {
			keys = append(keys, k)
		}
	}
	slices.SortFunc(keys, compareKeys)
	picked := make([]*object, len(keys))
	for i, k := range keys {
		picked[i] = objects[k]
	}
	return picked
}

// matches is false for nil.
func (s selector) matches(obj *object) bool {
	if obj == nil || s.namespace != "" && obj.GetNamespace() != s.namespace {
		return false
	}
	if !s.labels.Empty() && !s.labels.Matches(labels.Set(obj.GetLabels())) {
		return false
	}
	if s.fields.Empty() {
		return true
	}
	values := fields.Set{}
	for _, term := range s.fields.Requirements() {
		if value := get[any](obj.Object, strings.Split(s.path(term.Field), ".")...); value != nil {
			values[term.Field] = fmt.Sprint(value)
		} else if s.res.typed {
			values[term.Field] = zeroFields[term.Field]
		}
	}
	return s.fields.Matches(values)
}

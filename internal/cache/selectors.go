package cache

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/reconq/reconq/internal/api"
)

// selectors are what the server filters by.
type selectors struct {
	labels labels.Selector
	fields fields.Selector
	// leavable names the selector that an object can stop matching and still exist, or is "". A watch
	// reports an object that leaves exactly as it reports a deletion.
	leavable string
}

func parseSelectors(spec Spec) (s selectors, err error) {
	s.labels, err = labels.Parse(spec.LabelSelector)
	if err != nil {
		return s, api.Misusef("label selector %q: %w", spec.LabelSelector, err)
	}
	s.fields, err = fields.ParseSelector(spec.FieldSelector)
	if err != nil {
		return s, api.Misusef("field selector %q: %w", spec.FieldSelector, err)
	}
	if !s.labels.Empty() {
		s.leavable = "LabelSelector"
	} else if slices.ContainsFunc(s.fields.Requirements(), func(r fields.Requirement) bool { return !isFixed(spec.Target, r) }) {
		s.leavable = "FieldSelector"
	}
	return s, nil
}

// fixedFields are those that a FieldSelector can demand a value of, and that never change once
// they have one.
var fixedFields = map[string]string{"pods": "spec.nodeName", "secrets": "type", "certificatesigningrequests.certificates.k8s.io": "spec.signerName"}

// isFixed reports whether an object that meets the requirement always will.
func isFixed(t api.Target, r fields.Requirement) bool {
	return isAboutName(r) || r.Field == fixedFields[t.String()] && r.Operator != selection.NotEquals && r.Value != ""
}

func isAboutName(r fields.Requirement) bool {
	return r.Field == "metadata.name" || r.Field == "metadata.namespace"
}

// canBeEntered reports whether an object can start to match some time after its creation, although
// it can never stop.
func (s selectors) canBeEntered() bool {
	return s.leavable == "" && slices.ContainsFunc(s.fields.Requirements(), func(r fields.Requirement) bool { return !isAboutName(r) })
}

// match judges obj as the server would. It is unsure of a field that is not a
// plain value at that path, since the server has its own aliases and defaults.
func (s selectors) match(obj api.Object) (matches, sure bool) {
	if !s.labels.Matches(labels.Set(obj.GetLabels())) {
		return false, true
	}
	if s.fields.Empty() {
		return true, true
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj) // Nil leaves every field unsure.
	sure = true
	for _, r := range s.fields.Requirements() {
		switch value, _, _ := unstructured.NestedFieldNoCopy(content, strings.Split(r.Field, ".")...); value.(type) {
		case string, bool, int64:
			if (fmt.Sprint(value) == r.Value) == (r.Operator == selection.NotEquals) {
				return false, true
			}
		default:
			sure = false
		}
	}
	return true, sure
}

// fingerprint is the same for two label selectors only if they match the same objects.
// String is not: it prints the value "a,b=c" as it does two requirements.
func fingerprint(s labels.Selector) string {
	requirements, _ := s.Requirements()
	terms := make([]string, len(requirements))
	for i, r := range requirements {
		terms[i] = fmt.Sprintf("%q %s %q", r.Key(), r.Operator(), slices.Sorted(slices.Values(r.ValuesUnsorted())))
	}
	slices.Sort(terms)
	return strings.Join(terms, ",")
}

// CheckPrintable returns an error if a server would read s's text as another selector, as it would
// read the value "a,b=c" as two requirements.
func CheckPrintable(s labels.Selector) error {
	requirements, _ := s.Requirements()
	for _, r := range requirements {
		if _, err := labels.NewRequirement(r.Key(), r.Operator(), r.ValuesUnsorted()); err != nil {
			return api.Misusef("%w", err)
		}
	}
	return nil
}

// A labelBucket is the objects in one namespace, or in all for "", that have one value
// of one label.
type labelBucket struct{ namespace, label, value string }

// narrowest returns buckets that together hold every object which s matches, chosen so
// that their sizes add up to the least. It returns none if s demands no label's value.
func narrowest(namespace string, s labels.Selector, size func(labelBucket) int) (best []labelBucket, total int) {
	requirements, _ := s.Requirements()
	for _, r := range requirements {
		if op := r.Operator(); op != selection.Equals && op != selection.DoubleEquals && op != selection.In {
			continue
		}
		var buckets []labelBucket
		sum := 0
		for _, value := range slices.Compact(slices.Sorted(slices.Values(r.ValuesUnsorted()))) {
			b := labelBucket{namespace: namespace, label: r.Key(), value: value}
			buckets, sum = append(buckets, b), sum+size(b)
		}
		if best == nil || sum < total {
			best, total = buckets, sum
		}
	}
	return best, total
}

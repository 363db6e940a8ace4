package handler

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/event"
)

// A Predicate reports whether an update matters. An update passes an adapter if
// any one of its predicates says so, or if it has none.
//
// Predicates only save work. They never see adds or deletes. Two kinds of update also bypass them: the start
// of a deletion, because a finalizer waits for it, and an update that was merged from several, because it
// may hide a change and the change's reversal.
type Predicate func(oldObj, newObj metav1.Object) bool

// GenerationChanged passes a change to the spec, and drops one to the status or
// the metadata alone. For a kind that has no generation, such as ConfigMap or
// Service, it passes every change and drops only resyncs.
func GenerationChanged(oldObj, newObj metav1.Object) bool {
	if oldObj.GetGeneration() != 0 || newObj.GetGeneration() != 0 {
		return oldObj.GetGeneration() != newObj.GetGeneration()
	}
	// A fake clientset sets no versions, so any of its updates may be a change.
	version := newObj.GetResourceVersion()
	return version == "" || version != oldObj.GetResourceVersion()
}

// LabelsChanged passes an update that adds, changes or removes a label.
func LabelsChanged(oldObj, newObj metav1.Object) bool {
	return !maps.Equal(oldObj.GetLabels(), newObj.GetLabels())
}

// AnnotationsChanged passes an update that adds, changes or removes an annotation.
func AnnotationsChanged(oldObj, newObj metav1.Object) bool {
	return !maps.Equal(oldObj.GetAnnotations(), newObj.GetAnnotations())
}

// areBuiltIn reports whether every predicate is one of this package's, which read only the
// metadata. Any other may assert the object's type.
func areBuiltIn(when []Predicate) bool {
	return !slices.ContainsFunc(when, func(p Predicate) bool { return !isOneOf(p, GenerationChanged, LabelsChanged, AnnotationsChanged) })
}

func passes(e event.Event, when []Predicate) bool {
	if len(when) == 0 || e.Old == nil || e.New == nil || e.Merged {
		return true
	}
	if e.Old.GetDeletionTimestamp() == nil && e.New.GetDeletionTimestamp() != nil {
		return true
	}
	return slices.ContainsFunc(when, func(matters Predicate) bool { return matters(e.Old, e.New) })
}

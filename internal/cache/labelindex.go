package cache

import (
	"iter"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/internal/shrink"
	"github.com/reconq/reconq/internal/store"
)

const (
	// A list of no more objects than this is as quick without an index.
	smallList = 64
	// A View indexes no more labels than this, in case a program has one for each object.
	maxIndexedLabels = 64
)

// A labelIndex finds a View's objects by the labels that earlier lists have selected on, so that a list of a
// few objects does not scan the whole cache.
type labelIndex struct {
	indexed map[indexedLabel]bool
	entries shrink.Groups[labelBucket, *store.Entry, struct{}]
}

type indexedLabel struct {
	label       string
	byNamespace bool
}

func (b labelBucket) indexedLabel() indexedLabel {
	return indexedLabel{label: b.label, byNamespace: b.namespace != ""}
}

// replace takes out one entry and puts in another. Either may be nil.
func (x *labelIndex) replace(was, is *store.Entry) {
	if len(x.indexed) == 0 || was == is {
		return
	}
	for b := range bucketsOf(was) {
		if x.indexed[b.indexedLabel()] {
			x.entries.Delete(b, was)
		}
	}
	for b := range bucketsOf(is) {
		if x.indexed[b.indexedLabel()] {
			x.entries.Set(b, is, struct{}{})
		}
	}
}

// bucketsOf yields every bucket that e is in, and none for nil.
func bucketsOf(e *store.Entry) iter.Seq[labelBucket] {
	return func(yield func(labelBucket) bool) {
		if e == nil {
			return
		}
		namespace := e.Key.Namespace
		e.Body.Labels().All(func(label, value string) bool {
			return yield(labelBucket{label: label, value: value}) &&
				(namespace == "" || yield(labelBucket{namespace: namespace, label: label, value: value}))
		})
	}
}

// indexLabels starts to index the labels whose values s demands, unless the list is small or too many labels
// are indexed already.
func (v *View) indexLabels(namespace string, s labels.Selector) {
	var wanted []indexedLabel
	v.mu.RLock()
	if v.objects.LenIn(namespace) > smallList && len(v.byLabel.indexed) < maxIndexedLabels {
		narrowest(namespace, s, func(b labelBucket) int {
			if !v.byLabel.indexed[b.indexedLabel()] {
				wanted = append(wanted, b.indexedLabel())
			}
			return 0
		})
	}
	v.mu.RUnlock()
	if len(wanted) == 0 {
		return
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byLabel.indexed == nil {
		v.byLabel.indexed = map[indexedLabel]bool{}
	}
	for _, label := range wanted {
		v.byLabel.indexed[label] = true
	}
	for e := range v.objects.In("") {
		v.byLabel.replace(nil, e)
	}
}

// candidatesLocked yields every object that s may match, and as few others as it can.
func (v *View) candidatesLocked(namespace string, s labels.Selector) iter.Seq[*store.Entry] {
	x := &v.byLabel
	buckets, size := narrowest(namespace, s, func(b labelBucket) int {
		if !x.indexed[b.indexedLabel()] {
			return v.objects.Len()
		}
		return x.entries.Group(b).Len()
	})
	if buckets == nil || size >= v.objects.LenIn(namespace) {
		return v.objects.In(namespace)
	}
	return func(yield func(*store.Entry) bool) {
		for _, b := range buckets {
			for e := range x.entries.Group(b).All() {
				if !yield(e) {
					return
				}
			}
		}
	}
}

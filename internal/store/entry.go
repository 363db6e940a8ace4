package store

import (
	"cmp"
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/shrink"
)

// An Entry is one immutable version of one object.
type Entry struct {
	Key     types.NamespacedName
	UID     types.UID
	Version string
	Body    Body // nil if the object is absent, or a filter rejected it
}

// An Object is a pointer to a Kubernetes object.
type Object = interface {
	metav1.Object
	runtime.Object
}

// A Body is a way of holding an object.
type Body interface {
	// Read returns the object. It fails if Err does, and also if the object turns out to be
	// bad only when it is decoded.
	Read() (Object, error)
	Labels() Labels
	// Err returns why an object that exists cannot be read, or nil.
	Err() error
}

// Labels are an object's labels, which can be read without decoding it.
type Labels interface {
	labels.Labels
	All(yield func(key, value string) bool)
}

// NewEntry returns an Entry for m, with no Body.
func NewEntry(m metav1.Object) *Entry {
	key := types.NamespacedName{Namespace: m.GetNamespace(), Name: m.GetName()}
	return &Entry{Key: key, UID: m.GetUID(), Version: m.GetResourceVersion()}
}

// With returns an Entry for the same version of the object, with b as its Body.
func (e *Entry) With(b Body) *Entry {
	return &Entry{Key: e.Key, UID: e.UID, Version: e.Version, Body: b}
}

// CompareKeys orders keys by namespace and name.
func CompareKeys(a, b types.NamespacedName) int {
	if a.Namespace != b.Namespace {
		return cmp.Compare(a.Namespace, b.Namespace)
	}
	return cmp.Compare(a.Name, b.Name)
}

// Sort puts entries in the order of their keys.
func Sort(entries []*Entry) {
	slices.SortFunc(entries, func(a, b *Entry) int { return CompareKeys(a.Key, b.Key) })
}

// A Change puts its Entry in a cache. If the Entry has no Body, the Change removes the name instead, and the
// Entry's version is the version that caused the removal, or "".
type Change struct {
	*Entry
	Reason event.Reason // of a removal
}

func removal(key types.NamespacedName, version string, reason event.Reason) Change {
	return Change{Entry: &Entry{Key: key, Version: version}, Reason: reason}
}

// A Table holds entries by namespace and name. The zero value is empty.
type Table struct {
	entries shrink.Groups[string, string, *Entry]
}

// Len returns the number of entries.
func (t *Table) Len() int { return t.entries.Len() }

// LenIn returns the number of entries in a namespace, or in all for "".
func (t *Table) LenIn(namespace string) int {
	if namespace == "" {
		return t.Len()
	}
	return t.entries.Group(namespace).Len()
}

// Get returns the entry under key, or nil.
func (t *Table) Get(key types.NamespacedName) *Entry {
	return t.entries.Group(key.Namespace).Get(key.Name)
}

// Set stores e under key, or removes what is there if e is nil.
func (t *Table) Set(key types.NamespacedName, e *Entry) {
	if e == nil {
		t.entries.Delete(key.Namespace, key.Name)
	} else {
		t.entries.Set(key.Namespace, key.Name, e)
	}
}

// In yields the entries of a namespace, or all of them for "", in no fixed order.
func (t *Table) In(namespace string) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		each := func(_ string, names *shrink.Map[string, *Entry]) bool {
			for _, e := range names.All() {
				if !yield(e) {
					return false
				}
			}
			return true
		}
		if namespace == "" {
			t.entries.All()(each)
		} else {
			each(namespace, t.entries.Group(namespace))
		}
	}
}

// Sorted returns the entries in the order of their keys.
func (t *Table) Sorted() []*Entry {
	entries := slices.AppendSeq(make([]*Entry, 0, t.Len()), t.In(""))
	Sort(entries)
	return entries
}

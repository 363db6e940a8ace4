// Package event carries from informer to handler what
// cache.ResourceEventHandler has no room for.
package event

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// A Reason says why an object left a cache.
type Reason uint8

// The reasons, which package handler documents.
const (
	Unknown Reason = iota
	Gone
	LeftFilter
	Unavailable
)

// An Event is an add if Old is nil, a delete if New is nil, and otherwise an
// update. Old and New never differ in UID.
type Event struct {
	// In a delete, Old is the last state that the handler was given, except for
	// its resourceVersion. That is the version which removed it, or empty if
	// none is known, so that a delete never passes for a key's own last write.
	Old, New metav1.Object

	Reason  Reason // of a delete
	Initial bool   // an add that belongs to the first list or to a replay
	Merged  bool   // stands for several updates: it bypasses predicates, and is nobody's own write
}

// A Handler takes whole events instead of OnAdd, OnUpdate and OnDelete calls.
type Handler interface {
	OnEvent(Event)
}

// Deliver gives e to h, whole if h is a Handler.
func Deliver(h cache.ResourceEventHandler, e Event) {
	switch whole, ok := h.(Handler); {
	case ok:
		whole.OnEvent(e)
	case e.Old == nil:
		h.OnAdd(e.New, e.Initial)
	case e.New == nil:
		h.OnDelete(e.Old)
	default:
		h.OnUpdate(e.Old, e.New)
	}
}

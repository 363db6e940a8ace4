package handler

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/internal/event"
)

// An Event is one change to what an informer holds.
type Event[T metav1.Object] struct {
	Type EventType

	// Old is nil in an add, and New is nil in a delete. In an update they have
	// the same UID.
	Old, New T

	// Reason says why a deleted object left. It is Unknown in other events.
	Reason DeleteReason
}

// An EventType says whether an object arrived, changed or left.
type EventType uint8

// The types of event.
const (
	Added EventType = iota + 1
	Updated
	Deleted
)

// String returns the constant's name.
func (t EventType) String() string {
	switch t {
	case Added:
		return "Added"
	case Updated:
		return "Updated"
	case Deleted:
		return "Deleted"
	}
	return fmt.Sprintf("EventType(%d)", uint8(t))
}

// A DeleteReason says why an object left an informer. Only Gone means that it
// no longer exists: after any other, ask the server before destroying anything.
type DeleteReason uint8

const (
	// Unknown is the reason when the informer cannot tell, as client-go's cannot.
	Unknown = DeleteReason(event.Unknown)
	// Gone means that the object was deleted. Another may already have its name.
	Gone = DeleteReason(event.Gone)
	// LeftFilter means that the object no longer matches a filter.
	LeftFilter = DeleteReason(event.LeftFilter)
	// Unavailable means that the object's resource can no longer be read.
	Unavailable = DeleteReason(event.Unavailable)
)

// String returns the constant's name.
func (r DeleteReason) String() string {
	switch r {
	case Unknown:
		return "Unknown"
	case Gone:
		return "Gone"
	case LeftFilter:
		return "LeftFilter"
	case Unavailable:
		return "Unavailable"
	}
	return fmt.Sprintf("DeleteReason(%d)", uint8(r))
}

// Events calls f with each add and delete, and each update that passes when.
func Events[T metav1.Object](f func(Event[T]), when ...Predicate) cache.ResourceEventHandler {
	need(f != nil, "Events", "a function", when)
	return &adapter{needs: needsOf[T](when), handle: func(e event.Event) {
		if passes(e, when) {
			f(typed[T](e))
		}
	}}
}

func typed[T metav1.Object](e event.Event) Event[T] {
	result := Event[T]{Type: Updated, Old: as[T](e.Old), New: as[T](e.New)}
	switch {
	case e.Old == nil:
		result.Type = Added
	case e.New == nil:
		result.Type, result.Reason = Deleted, DeleteReason(e.Reason)
	}
	return result
}

// ObjectHandler calls f with the object of each add and delete, and the new
// object of each update that passes when. With a queue's AddObject as f, it
// queues each object's own key.
//
// If f queues keys on a standby, it may be given every object again when the queue starts.
func ObjectHandler[T metav1.Object](f func(T), when ...Predicate) cache.ResourceEventHandler {
	need(f != nil, "ObjectHandler", "a function", when)
	needs := needsOf[T](when)
	needs.OnlyNew = len(when) == 0
	return &adapter{needs: needs, replayable: true, direct: isAddObject(f), handle: func(e event.Event) {
		if passes(e, when) {
			f(typed[T](e).latest())
		}
	}}
}

func (e Event[T]) latest() T {
	if e.Type == Deleted {
		return e.Old
	}
	return e.New
}

// Package event carries from an informer to handlers and queues what
// cache.ResourceEventHandler has no room for.
package event

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/run"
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

// A Scope says whether a kind's objects have namespaces.
type Scope uint8

// The scopes.
const (
	Namespaced Scope = iota // also of a kind that the client has no informer of
	ClusterScoped
	Undiscovered // The client has an informer of the kind, but the server has yet to say.
)

// An Event is an add if Old is nil, a delete if New is nil, and otherwise an
// update. Old and New never differ in UID.
type Event struct {
	// In a delete, Old is the last state that the handler was given. As in a watch, its
	// resourceVersion is the one that removed it, or empty if none is known.
	Old, New metav1.Object

	Reason  Reason // of a delete
	Initial bool   // It is an add that belongs to the first list or to a replay.
	Merged  bool   // It stands for several updates, so it bypasses predicates and is nobody's own write.
	Partial bool   // It has come through a handler that passes on only some objects.

	// ScopeOf is nil in an event from one of client-go's informers. It sends no request,
	// but may wait for a cache that has just started.
	ScopeOf func(schema.GroupKind) Scope
	Origin  Origin // Like ScopeOf, it is nil in an event from client-go.
}

// An Origin is one handler on one of this library's informers. It is comparable. Its
// methods take a cache's locks, so a queue does not call them under its own.
type Origin interface {
	// Replay gives the handler an add for each cached object. It returns once the handler
	// has had them or has been removed, or when ctx ends.
	Replay(ctx context.Context)
	// Removed reports whether the handler will get no more events.
	Removed() bool
	// Absent returns an object's name if the topic is about one object of this informer, and the object is known
	// not to exist. The handler will be told if the object appears.
	Absent(run.Topic) (name types.NamespacedName, ok bool)
}

// A Handler takes whole events instead of OnAdd, OnUpdate and OnDelete calls.
type Handler interface {
	OnEvent(Event)
	Needs() Needs
	// Replayable reports whether an add for each cached object is as good for the Handler as the events that
	// produced those objects.
	Replayable() bool
	// Direct reports whether the Handler gives each object straight to a queue's AddObject.
	Direct() bool
}

// Needs says which parts of an event a Handler does not use, so that the cache need not decode them.
type Needs struct {
	OnlyNew      bool // An update's Old may be its New again.
	OnlyMetadata bool // Each object may be a [Metadata].
}

// A Receiver has the methods of client-go's cache.ResourceEventHandler. Importing that package would link a
// REST client into every program that uses a queue.
type Receiver interface {
	OnAdd(obj any, isInInitialList bool)
	OnUpdate(oldObj, newObj any)
	OnDelete(obj any)
}

// Deliver gives e to h, as one Event if h is a Handler. Until h returns, [FactsOf] knows e's objects.
func Deliver(h Receiver, e Event) {
	facts := &Facts{Initial: e.Initial, Merged: e.Merged, Partial: e.Partial, Deleted: e.New == nil && e.Reason != Unavailable}
	whole, ok := h.(Handler)
	if ok && e.Origin != nil && whole.Replayable() {
		facts.Origins, facts.Direct = []Origin{e.Origin}, whole.Direct()
	}
	note(e.Old, facts)
	note(e.New, facts)
	defer forget(e.Old, facts)
	defer forget(e.New, facts)

	switch {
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

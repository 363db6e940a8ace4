// Package run holds what travels in a reconcile's context, so that queue, informer
// and lease work together without importing each other. It also has the Group of
// goroutines that a client's Run owns.
package run

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// A Record is the queue's account of one run of one key, which includes the call of the
// give-up hook. Its methods are safe for concurrent use, and do nothing once the
// run has ended.
type Record interface {
	// Wrote notes a write that may have changed an object. The change may reach the
	// queue before or after this call, more than once, or never.
	Wrote(Write)

	// BeginWrite is called just before a write is sent. The caller calls end after Wrote, or after the write has
	// failed. Until then, the queue takes any change to the object with the target's UID as caused by the write.
	// seekRival is true if the key seems to be fighting over the object with a field manager whose name the
	// queue does not yet know. It is true for only a few writes of a loop.
	BeginWrite(target Change) (seekRival bool, end func())

	// Depend calls subscribe with the key's Subscriber, which is the same value
	// in every run, and keeps the Topic until the key no longer depends on it.
	// The queue may hold its lock while it calls subscribe.
	Depend(subscribe func(Subscriber) Topic)

	// EndTasks is the Record's part of the function EndTasks. It returns the names of the tasks
	// that have yet to return.
	EndTasks(scope string) []string

	// Locals returns a map that lasts as long as the run, in which other packages keep what the
	// run has read and written. It returns nil once the run has ended.
	Locals() *sync.Map

	// Filtered reports whether AddObject has given the queue objects of this kind only through
	// handler.Filtered, so that an object which stops passing the filter is never queued again.
	Filtered(kind string) bool
}

// RecordKey is the context key of the current Record.
type RecordKey struct{}

// From returns the Record of the run that ctx belongs to, or nil.
func From(ctx context.Context) Record {
	r, _ := ctx.Value(RecordKey{}).(Record)
	return r
}

// A Version names one state of one object. A Version with an empty field is never taken for a key's own
// write.
type Version struct {
	UID             types.UID
	ResourceVersion string
}

// A Write is a request that has succeeded.
type Write struct {
	Change // It names the object, and the version that was made, if any.

	Created, Deleted bool

	Alone bool   // The write's event covers no other writer's change.
	Empty bool   // Only the server's bookkeeping changed, such as a time in managedFields.
	Rival string // another field manager that changed the object last, if BeginWrite asked for one

	// Fields returns what the write changed, if that is known. It may be nil or slow, and is called
	// only until Wrote returns.
	Fields func() (changed []Field, known bool)
	// MaySetTime is false if the request certainly holds no RFC 3339 time.
	MaySetTime bool
}

// A Field is one value that a write changed.
type Field struct {
	Path            string
	Digest          uint32 // of the new value
	IsTime, WasTime bool   // The new or the old value is an RFC 3339 time.
}

// A Change says why a Subscriber is woken. Its Name is empty when a whole
// resource became available or unavailable.
type Change struct {
	Kind string
	types.NamespacedName
	Version
}

// A Subscriber is one key of one queue. It is comparable.
type Subscriber interface {
	// Wake queues the key. The caller must hold no lock that subscribing or
	// unsubscribing takes.
	Wake(Change)
}

// A Topic is something that a run fetched. Subscribing is idempotent: fetching
// the same thing again gives an equal Topic, and one Unsubscribe ends it.
type Topic interface {
	Unsubscribe(Subscriber)
	// Describe may take a cache's lock, so the queue does not call it under its own.
	Describe() Dependency
}

// A Dependency describes a Topic for people.
type Dependency struct {
	Name   string // such as "Secret shop/tls"; it holds no object's contents
	Absent bool   // The Topic is one object, which is known not to be in the cache.
}

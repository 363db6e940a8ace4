// Package informer gives a controller typed, filtered caches of the cluster, and
// writes that those caches show at once.
//
// Make a [Client], make informers on it with [New] and its relatives, connect
// their events to a queue, and call [Client.Run]. Nothing starts, and no request
// is sent, before then. For Secrets, and anything else of which a controller reads
// a few among many, use [NewOnDemand].
//
// # Absent is not unknown
//
// A read that returns nil and no error means that the object is absent or
// filtered out. When the cache cannot know, the read fails with [ErrUnavailable]
// or [ErrIncomplete], so a reconciler that returns its errors never takes a
// missing right or a missing CRD for a deletion.
//
// # You read your own writes
//
// When a write returns, the informers on the same Client show its result or
// something newer, and never go back. Nothing waits for the watch. [Writer] gives
// the exceptions.
//
// # Objects are your own
//
// What a read, an event, a filter or an index function is given is a private copy,
// unless the informer is [Shared]. Objects are held as bytes, compressed unless they are
// Secrets, and each read decodes them. As in client-go, an object of a Go type has no
// apiVersion or kind. It has its managedFields only if someone has applied it.
//
// A custom type is copied field by field, so a DeepCopyObject that forgets a field does no
// harm. That method is used only for an object that holds a func, a channel, a cycle, or a
// pointer in an unexported field. Such an object is held decoded.
//
// The strings of a custom, Unstructured or transformed object share one allocation, apart from
// its name, namespace, UID and resourceVersion. To keep one for long, use [strings.Clone].
package informer

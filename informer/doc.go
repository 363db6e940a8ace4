// Package informer gives a controller typed, filtered caches of the cluster, and
// writes that those caches show at once.
//
// Make a [Client], make informers on it with [New] and its relatives, connect
// their events to a queue, and call [Client.Run]. Nothing starts, and no request
// is sent, before then.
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
// When a write returns, every informer on the same Client with the same Go type
// and API version shows its result or something newer, and never goes back.
// Nothing waits for the watch. [Writer] gives the exceptions.
//
// # Objects are shared
//
// What a read or an event gives belongs to the cache: do not change it. Use
// [Writer.Modify], which changes a copy, or the [Compact] option, under which
// every reader gets its own. Cached objects have no managedFields and, as in
// client-go, those of a Go type have no apiVersion or kind.
package informer

// The way of an object through this package:
//
//	attempt   client-go's Reflector lists and watches        (reflector.go, stream.go)
//	source    decodes, trims and perhaps compresses it       (source.go, entry.go, compact.go)
//	feed      orders it against this client's own writes     (feed.go, store.go, ownwrites.go)
//	Informer  filters and indexes it, and shows it to reads  (view.go, read.go, index.go)
//	          then tells handlers and subscribers            (registration.go, fetch.go)
//
// Informers share a source where they can. A source has one feed, or one for each
// namespace under NewNamespaces.
//
// Locks are taken in this order: Namespaces.mu, source.mu, then any one of the
// rest. source.mu serializes changes, and users' filters and index functions run
// under it. Reads never take it.

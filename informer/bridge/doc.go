// Package bridge puts reconq's caches under an operator that is built on controller-runtime
// v0.22 to v0.25. One line changes:
//
//	mgr, err := bridge.NewManager(cfg, options) // was ctrl.NewManager
//
// The operator then reads its own writes and the last leader's, goes on beside an object that it
// cannot decode, and holds objects in a fraction of the memory. With [informer.WithShadow] it changes
// nothing in the cluster, and reports what it would have changed. [Add] and [Reconciler] move one
// controller at a time onto a reconq queue.
//
// The package is a module of its own, so that reconq does not depend on controller-runtime.
// docs/migrating.md in the repository goes through the steps.
//
// # Options that are refused
//
//   - manager.Options.NewCache: put its settings in Options.Cache. To wrap the cache, or for a
//     cluster.Cluster, use [NewCache] and [NewClient] together.
//   - cache.Options.NewInformer: use ByObject, IndexField or DefaultWatchErrorHandler. The cache has
//     none of client-go's informers.
//
// # How reads differ from controller-runtime's
//
//   - An object that cannot be decoded, or on which a transform or an index function fails, does not
//     stall the informer. Get of that object is [informer.ErrUnavailable], unless only an index failed.
//     A List that might include it holds the rest, and is [informer.ErrIncomplete].
//   - When lists have been forbidden for 5 minutes, or a CRD stops serving the version, reads are
//     ErrUnavailable, and neither stale nor NotFound. Handlers get no deletes until the cache knows
//     again.
//   - A transform that returns another Go type ends the manager. Use builder.OnlyMetadata instead.
//   - If a transform changes the name, namespace, UID, version or deletionTimestamp, they are put back.
//   - Limit, and UnsafeDisableDeepCopy on one call, save no copies. In the cache's options
//     UnsafeDisableDeepCopy works, but the objects are then not compressed.
//   - A malformed selector or namespace is not retried for ever: reads fail at once, or the manager
//     ends.
//   - The manager's GetConfig returns a copy of the config, with one more WrapTransport.
//
// # How events differ
//
//   - The event for the operator's own write comes at once, and covers any earlier change to the object
//     that the watch has yet to bring.
//   - Objects are private copies, with no kind set on a Go type. A deleted object is as the handler
//     last saw it, and not in its last state on the server.
//   - A handler that is over 1,000 events behind has each object's updates merged. No add or delete is
//     lost.
//   - A relist sends events only for what changed. A name that a new object has taken is a delete and
//     an add.
//   - A handler's panic is logged and costs that event, and the process goes on.
//   - GetInformer returns only a cache.Informer, which cannot be asserted to be a SharedIndexInformer.
package bridge

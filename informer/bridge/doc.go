// Package bridge puts reconq's caches under an operator that is built on controller-runtime
// v0.22 to v0.25. One line changes:
//
//	mgr, err := bridge.NewManager(cfg, options) // was ctrl.NewManager
//
// The operator then reads its own writes, goes on beside an object that it cannot decode, and
// holds objects in a fraction of the memory. With [informer.WithShadow] it changes nothing,
// and reports what it would have changed. [Add] and [Reconciler] move one controller at a time
// onto a reconq queue.
//
// The package is a module of its own, so that reconq does not depend on controller-runtime.
// docs/migrating.md in the repository lists the options that it refuses, and each difference.
package bridge

// Package handler turns an informer's events into calls and queue keys.
//
// Each adapter returns a cache.ResourceEventHandler, so it serves client-go's
// informers as well as this library's:
//
//	sites.AddEventHandler(handler.ObjectHandler(q.AddObject, handler.GenerationChanged))
//	deployments.AddEventHandler(handler.Owner(q, siteKind))
//	secrets.AddEventHandler(handler.Map(q, sitesThatUse))
//
// All of them repair what a broken watch leaves behind:
//
//   - A tombstone is unwrapped. One that has only a key gives an object that has
//     only a namespace and a name.
//   - An update that changes the UID is a delete and then an add.
//
// In both cases the deleted object is a copy with no resourceVersion, since the
// version that removed it is unknown. Other objects are as the informer gave them:
// private copies, unless it is client-go's or is Shared.
//
// This library's informers decode only what an adapter needs. [Owner], and an adapter whose
// function takes a queue.Object, get at most the metadata, unless they have a predicate of
// your own or are inside [Filtered]. So ObjectHandler(q.AddObject) decodes nothing.
//
// An adapter keeps no state, and is as safe for concurrent use as the functions
// that it calls. Those should be quick: slow work belongs in a reconciler.
// An adapter panics if it is made with a nil argument, or is given an object that is not
// of its type.
package handler

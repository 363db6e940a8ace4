// Package cache is the inside of informers. It shares watches between them, holds their
// objects, and tells their handlers and subscribers of changes.
//
// An object goes this way:
//
//	Partition  takes it from a listwatch.Loop, and orders it in a store.Store
//	Source     has one Partition, or one for each namespace; trims and packs it
//	View       is one informer: filters and indexes it, and shows it to reads
//	Mailbox    gives it to one handler
//	topics     wake the keys that fetched it
//
// A [Registry] has a client's Sources, and shows each write in all of them. An on-demand Source
// holds only the objects that have topics; demand.go tells how.
//
// # Locks
//
// They are taken in this order:
//
//  1. NamespaceSet.mu.
//  2. Source.notifying, under which subscribers and followers are told. A follower
//     takes the locks of another Source, which has no followers itself.
//  3. Source.mu, which serializes changes. Filters and index functions run under it.
//  4. View.mu, which is all that a read takes, or Mailbox.mu.
//  5. The lock of the run.Group, of a topics, or of the Registry.
//
// A queue takes topics.mu while it holds its own lock, so no subscriber is woken under topics.mu.
//
// A function whose name ends in Locked needs its receiver's lock, or Source.mu if the receiver has
// no lock or the function's comment says so.
package cache

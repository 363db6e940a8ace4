// Package listwatch keeps a [Sink] told of one collection of objects: it lists,
// watches, resumes, backs off, and decides what counts as a failure.
//
// A [Loop] is always in one of these phases, and one function steps it to the next:
//
//	              ┌─► streaming ──────────────┐
//	              │       ▼ the server cannot ▼
//	discovering ──┼─► listing ─► opening ─► watching ─► discovering
//	     ▲        ├─► rechecking ───┘         ▲
//	     │        └─► resuming ───────────────┘
//	     └─── waiting ◄─── any phase that fails
//
// A watch is resumed for as long as that works, because a list costs the server far more.
// The Loop lists again whenever resuming might never work: the watch has expired, sent an
// error, been refused, or got nowhere five times in a row. So a collection that cannot be
// watched at all is still followed, by a list after each backoff.
//
// client-go's Reflector cannot serve for this. It decodes a list whole, retries some
// errors unreported in a sleep that cannot be cancelled, lists again after a single watch
// that broke in its first second, and never notices a watch that has gone silent.
package listwatch

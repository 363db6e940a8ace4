// Package write is the engine behind informer.Writer, and behind the transport of
// informer.Client.Config. It knows the user's Go type only as an api.Type.
//
// A [Call] is one use of a Writer. Its verbs decide what to send and on what
// precondition. Every write then goes through Call.send, which alone tells the caches and the
// current run what the write did.
package write

// Package queue runs a function for keys that need attention, and retries it
// until it succeeds.
//
//	q := queue.New("csr", queue.WithReconciler(reconcile), queue.WithWorkers(4))
//	q.Add(key)
//	return q.Run(ctx)
//
// Nothing is lost: after [Queue.Add], the key starts a run. Adds merge, a key
// never runs twice at once, and one that is added while it runs runs once more.
//
// The reconciler says what happens next with its error: nil, an ordinary error
// to retry with backoff, or one made by [Permanent], [RetryAfter], [RequeueAfter]
// or [Waiting]. These are found through wrapping, and the outermost decides. A joined
// error succeeds only if every branch does, is permanent only if every failure is, and
// takes the shortest delay. So a failure joined with RequeueAfter(time.Hour) is retried
// after the backoff, and a Permanent joined with a RequeueAfter gives up but keeps the timer.
//
// Work that is too slow for a worker goes in a [Task]. Runs that keep causing each other
// are slowed: see [WithLoopDelay].
//
// A higher [Priority] goes first, but starves nothing. Within a priority, groups
// of keys take turns (see [WithFairness]), and each group is first in, first out.
//
// A queue starts no goroutine outside [Queue.Run], holds memory only for the
// keys that it has work, dependencies or tasks for, and runs under [testing/synctest].
package queue

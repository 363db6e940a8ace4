package queue

import (
	"fmt"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/event"
)

// Add makes key start a run: soon if it is not running, even in backoff, and once more
// if it is running. The key gets a fresh count of attempts. Add works before,
// during and between calls of Run.
//
// Keys added before the first Run are the backlog, and have Low priority. After
// that Add means Normal, and promotes a key that is queued at Low.
func (q *Queue[K]) Add(key K) {
	q.add(key, &request{priority: unstated})
}

// AddWithPriority is Add with the given priority, also before the first Run. It
// never lowers the priority of a queued key. Retries keep the priority. A value
// beyond Low or High counts as that one.
func (q *Queue[K]) AddWithPriority(key K, p Priority) {
	q.add(key, &request{priority: min(max(p, Low), High)})
}

// AddObject is [Queue.AddFor] with the object's own key: a NamespacedName, or a
// string "namespace/name", just "name" if it has no namespace. It panics if the
// queue has any other key type.
func (q *Queue[K]) AddObject(obj Object) {
	if q.typed.keyOf == nil {
		panic(fmt.Sprintf("queue %q: AddObject cannot make a key of type %v; use handler.Map", q.name, reflect.TypeFor[K]()))
	}
	q.add(q.typed.keyOf(obj), new(eventRequest(ownEvent, obj)))
}

// AddFor is Add on account of a change to an object, which [Queue.Snapshot] then
// names. The object is not kept. With a nil cause it is a plain Add. Called by a handler
// with an object of an informer's first list, it means Low priority, whenever that is.
//
// If that version of the object is the key's own write, it does not cut short a backoff or a
// RetryAfter, end a [Waiting], or revive the key after a give-up. After any other success it queues
// the key, unless it only moved a time in managedFields or repeated a time stamp (see [WithLoopDelay]).
//
// A key's own writes are the creates, updates, patches and applies that package informer made with
// the context of one of the key's last 16 runs or give-up hooks that wrote. After a give-up they are
// remembered for 10 minutes, for the newest 5,000 such keys. In any doubt a change counts as someone
// else's, which costs an early run:
//   - The write was made on top of a version that the cache had not seen.
//   - The handler is so far behind that updates are merged.
//   - The write named no version, and either no cache held the object whole or the reply differs from
//     the cached object in more than the request names.
//   - An event with no version, such as a dropped cache's delete, has come since.
//
// AddFor knows which event an object came with only during the handler's call. From another goroutine,
// or with a copy of the object, use Add.
func (q *Queue[K]) AddFor(key K, cause metav1.Object) {
	if cause == nil {
		q.Add(key)
		return
	}
	q.add(key, new(eventRequest(otherEvent, cause)))
}

// AddAfter makes key run after d, or is Add if d is not positive. The request is kept
// until it is due or cancelled, whatever runs meanwhile. Of several, only the earliest is.
//
// The run has Normal priority. For a key in backoff, an earlier timer brings the
// retry forward.
func (q *Queue[K]) AddAfter(key K, d time.Duration) {
	if d <= 0 {
		q.Add(key)
		return
	}
	hash, group := q.locate(key)
	now := q.now()
	timer := now.add(d)
	q.mu.Lock()
	defer q.mu.Unlock()

	i := q.records.obtain(key, hash)
	r := q.record(i)
	detail := r.ensureDetail()
	// A timer that is already due is cleared when the key next runs. Move it to requeue, so that
	// this later request can take its place and outlast that run.
	if detail.timer <= now {
		detail.timer, detail.requeue = never, detail.nextTimer()
	}
	if timer >= detail.timer {
		return
	}
	detail.timer = timer
	r.flags &^= forgettable
	switch was := r.state; was {
	case running, ready, throttled:
	case debounced, slowed:
		q.makeReady(i, group)
	default:
		q.leave(i)
		q.place(i, was, group)
	}
}

// Cancel forgets key's pending run or retry, its timer and its dependencies, and ends its
// tasks. A run in progress goes on, but its result is ignored: the key is not retried,
// requeued or given up. A later Add works as usual.
func (q *Queue[K]) Cancel(key K) {
	hash, group := q.locate(key)
	defer q.forgetBackoff(key)
	q.mu.Lock()
	defer q.mu.Unlock()

	i := q.records.find(key, hash)
	if i == 0 {
		return
	}
	r := q.record(i)
	if r.detail != nil {
		r.detail.timer, r.detail.requeue, r.detail.chain = never, never, nil
		r.detail.dependencies.releaseAll()
		r.detail.dropUnusedTopics()
		q.dropTasks(r.detail, everyTask)
	}
	if r.state == running {
		q.workers[r.holder].duringRun.cancel()
		return
	}
	q.leave(i)
	q.leaveBacklog(r)
	r.clearHistory()
	q.place(i, idle, group)
	q.signalIfIdle()
}

// A request is one reason to run a key now: an add, a change to a dependency, or a task's return.
type request struct {
	priority Priority
	cause    cause
	uid      types.UID
	version  version
	known    lapEntry       // the lap that the request leads to, if a run of this process caused it
	origins  []event.Origin // as in event.Facts
	coverage coverage
	deleted  bool // The key's own object has been deleted.
}

func (req *request) change() change {
	return change{name: req.cause.object, uid: req.uid, version: req.version}
}

// isChange reports whether the request is on account of a change to an object.
func (req *request) isChange() bool {
	return req.cause.source != plainAdd && req.cause.source != taskReturned
}

// endsOwnWrites reports whether the key must forget which versions it wrote. After an
// event with no version, such as a dropped cache's, the object may come back unchanged.
func (req *request) endsOwnWrites() bool { return req.version == 0 && req.isChange() }

// locate returns a key's hash and its group. It is called before the lock is taken, because it may
// panic and calls the user's fairness function.
func (q *Queue[K]) locate(key K) (hash uint32, group string) {
	if q.typed.mayHoldNaN && key != key { //nolint:gocritic // NaN is not equal to itself.
		panic(fmt.Sprintf("queue %q: key %v is not equal to itself", q.name, key))
	}
	return hashOf(key), q.typed.group(key)
}

func (q *Queue[K]) add(key K, req *request) {
	hash, group := q.locate(key)
	req.known = recentWrites.lookup(req.uid, req.version)
	q.mu.Lock()
	q.forgetOldKeys()
	q.request(q.records.obtain(key, hash), group, req)
	isNew := q.noteOrigins(req)
	q.mu.Unlock()
	if isNew {
		q.liveOrigins() // Handlers that come and go must not pile up.
	}
}

// request applies req to a key, whatever state the key is in.
func (q *Queue[K]) request(i id, group string, req *request) {
	r := q.record(i)
	if req.priority == unstated {
		req.priority = Normal
		if !q.started {
			req.priority = Low
		}
	}
	if !q.started && r.flags&inBacklog == 0 {
		r.flags |= inBacklog
		q.backlog++
	}

	q.markForgettable(r, req)
	if req.deleted {
		r.flags |= objectDeleted
	}
	if req.endsOwnWrites() && r.detail != nil {
		r.detail.own = nil
	}
	switch {
	case r.state == running:
		q.workers[r.holder].duringRun.note(req, q.debounceClock())
		return
	case r.owns(req.version):
		return
	}
	if c := r.chain(); c != nil || req.known.count > 0 {
		now := q.now()
		req.priority = q.applyWake(r, r.state, c.wakeFor(req.change(), req.known.lap, now), req.priority, now)
	}
	if r.state == ready && req.priority <= r.priority || r.state == slowed && r.chain().slowed {
		// The key keeps its place.
		q.releaseRetry(r)
		r.flags &^= byRetry
		q.addCause(r, &req.cause)
		return
	}

	was := r.state
	q.leave(i)
	r.resetForNewRun(was, req.priority)
	q.addCause(r, &req.cause)
	if was != ready {
		now := q.debounceClock()
		q.debounce(r, was, now, now)
	}
	q.place(i, ready, group)
	if was != ready {
		q.meterAdd(r)
	}
}

// resetForNewRun makes an unplaced key's next run a first attempt, of at least priority p.
func (r *record) resetForNewRun(was state, p Priority) {
	if was.pending() {
		p = max(p, r.priority)
	} else {
		r.clearCauses()
	}
	r.priority = p
	r.flags &^= byRetry
}

// clearHistory drops what a key has kept from its runs so far, except its timers, its
// minimum interval, its chain, its dependencies and its tasks.
func (r *record) clearHistory() {
	r.clearCauses()
	if d := r.detail; d != nil {
		d.attempts, d.failures, d.lastError, d.gaveUp, d.own, d.wait = 0, 0, "", never, nil, nil
	}
}

package queue

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/reconq/reconq/internal/ratelog"
)

// A Snapshot describes a queue at one instant. It is for people and dashboards:
// the wording of its errors and causes may change.
type Snapshot struct {
	Name    string `json:"name"`
	Active  bool   `json:"active"` // Run is in progress
	Synced  bool   `json:"synced"` // as HasSynced
	Workers int    `json:"workers"`

	// The number of keys in each [State].
	Running   int `json:"running"`
	Retrying  int `json:"retrying"`
	Abandoned int `json:"abandoned"`
	Waiting   int `json:"waiting"`
	Debounced int `json:"debounced"`
	Ready     int `json:"ready"`
	Scheduled int `json:"scheduled"`
	Idle      int `json:"idle"`

	// Keys holds some or all of them, in that order of states.
	Keys []KeyStatus `json:"keys"`
}

// A KeyStatus describes one key in a Snapshot.
type KeyStatus struct {
	Key      string   `json:"key"` // as fmt prints it
	State    State    `json:"state"`
	Priority Priority `json:"priority"`

	// Attempts counts the runs since the last success or Add, one in progress included.
	Attempts int `json:"attempts"`
	// LastError is the start of the last failure's text, until a run succeeds.
	LastError string `json:"lastError,omitempty"`

	// Wait is nil unless the key is in the state [WaitingState].
	Wait *Wait `json:"wait,omitempty"`

	// Started is when the run in progress began.
	Started time.Time `json:"started,omitzero"`
	// NextRun is when the key is due. It is zero if the key is ready, or waits
	// only for a budget or for a change.
	NextRun time.Time `json:"nextRun,omitzero"`

	// Causes says why the key runs, or ran if it is abandoned: "add", "timer",
	// "retry", and the last few such as "event on Pod shop/web", "dependency on
	// Secret shop/tls" and "task backup".
	Causes []string `json:"causes,omitempty"`
	// Dependencies counts the fetches whose result it is subscribed to.
	Dependencies int `json:"dependencies,omitempty"`
	// Fetched describes up to 10 of those, the absent ones first and then by name.
	Fetched []Dependency `json:"fetched,omitempty"`
	// Tasks describes up to 10 of its tasks, by name.
	Tasks []TaskStatus `json:"tasks,omitempty"`
	// Loop is nil unless the key keeps waking itself and is being slowed. See [WithLoopDelay].
	Loop *Loop `json:"loop,omitempty"`
}

// A Loop describes a key that keeps waking itself.
type Loop struct {
	Laps int `json:"laps"`
	// Object is what its last lap changed, such as "Deployment shop/web". It is empty if the
	// key only asks to run again at once, or keeps starting a task.
	Object string `json:"object,omitempty"`
	// Rival is another field manager that keeps changing the object, if one is known.
	Rival string `json:"rival,omitempty"`
}

// A State says what a key in a Snapshot is doing.
type State string

// The states.
const (
	Running      State = "running"   // in the reconciler or the give-up hook
	Retrying     State = "retrying"  // failed, and waits for its backoff or the retry budget
	Abandoned    State = "abandoned" // given up on in the last 10 minutes; the newest 5,000 are kept
	WaitingState State = "waiting"   // returned [Waiting]
	Debounced    State = "debounced" // added, and waits for quiet, its minimum interval, or its loop's delay or budget
	Ready        State = "ready"     // waits for a worker
	Scheduled    State = "scheduled" // waits for its timer
	Idle         State = "idle"      // known only for its dependencies, its tasks, its recent writes or its minimum interval
)

var stateNames = [states]State{
	running: Running, retrying: Retrying, throttled: Retrying, abandoned: Abandoned,
	waiting: WaitingState, debounced: Debounced, slowed: Debounced, ready: Ready, scheduled: Scheduled, idle: Idle,
}

const (
	maxSnapshotKeys = 10_000
	maxListed       = 10   // tasks or dependencies of one key, or stuck runs in an error
	maxText         = 1024 // bytes of an error, a cause, or a key in a log
)

// Snapshot returns the queue's counts and up to maxKeys of its keys, at most 10,000.
// Running, retrying, abandoned and waiting keys come first, and share the room if they do not
// all fit; of the abandoned, the newest are shown. The cost depends on those keys, not
// on the length of the queue.
func (q *Queue[K]) Snapshot(maxKeys int) Snapshot {
	return q.snapshot(maxKeys, func(yield func(id) bool) {
		shares := q.shares(min(maxKeys, maxSnapshotKeys))
		for s := running; s < states; s++ {
			for i := range q.inState(s) {
				if shares[s]--; shares[s] < 0 {
					break
				}
				if !yield(i) {
					return
				}
			}
		}
	})
}

// shares says how many keys of each state a Snapshot may show. The states from running
// to waiting, which explain trouble, take turns at the room. The others get what is left.
func (q *Queue[K]) shares(room int) [states]int {
	shares := q.counts
	clear(shares[:waiting+1])
	for before := room + 1; room < before; {
		before = room
		for s := running; s <= waiting && room > 0; s++ {
			if shares[s] < q.counts[s] {
				shares[s]++
				room--
			}
		}
	}
	return shares
}

// snapshot describes the queue and the first maxKeys of keys. It ranges over keys under the lock.
func (q *Queue[K]) snapshot(maxKeys int, keys iter.Seq[id]) Snapshot {
	q.lockCurrent()
	s := Snapshot{
		Name: q.name, Active: q.active, Synced: q.synced(), Workers: q.workerCount,
		Running: q.counts[running], Retrying: q.counts[retrying] + q.counts[throttled], Abandoned: q.counts[abandoned],
		Waiting: q.counts[waiting], Debounced: q.counts[debounced] + q.counts[slowed], Ready: q.counts[ready], Scheduled: q.counts[scheduled], Idle: q.counts[idle],
	}
	now := q.now()
	var raw []rawStatus[K]
	for i := range keys {
		if len(raw) >= min(maxKeys, maxSnapshotKeys) {
			break
		}
		raw = append(raw, q.rawStatus(i, now))
	}
	q.mu.Unlock()

	s.Keys = make([]KeyStatus, len(raw))
	for i := range raw {
		s.Keys[i] = raw[i].status()
		s.Keys[i].Fetched = q.describe(raw[i].dependencies)
	}
	return s
}

// inState yields the keys in one state.
func (q *Queue[K]) inState(s state) iter.Seq[id] {
	switch s {
	case running:
		var ids []id
		for _, w := range q.workers {
			if w.attempt != nil {
				ids = append(ids, w.record)
			}
		}
		slices.SortFunc(ids, func(a, b id) int { return cmp.Compare(q.record(a).since, q.record(b).since) })
		return slices.Values(ids)
	case ready, throttled, slowed:
		return q.byTurn[s].all()
	case abandoned:
		return q.records.backward(q.lists[s])
	}
	return q.records.members(q.lists[s])
}

// A rawStatus is a KeyStatus without its text, which is made once the lock is released.
type rawStatus[K comparable] struct {
	KeyStatus
	key          K
	flags        flags
	ownKind      string
	causes       []cause
	dependencies *dependencies
}

func (q *Queue[K]) rawStatus(i id, now moment) rawStatus[K] {
	r := q.record(i)
	k := rawStatus[K]{key: q.records.at(i).key, flags: r.flags}
	k.State, k.Priority = stateNames[r.state], r.priority
	if r.kind != 0 {
		k.ownKind = q.kinds[r.kind-1]
	}
	if d := r.detail; d != nil {
		k.LastError, k.causes = d.lastError, slices.Clone(d.causes)
		if r.flags&byRetry != 0 || !r.state.pending() {
			k.Attempts = int(d.attempts)
		}
		if d.dependencies != nil {
			k.Dependencies, k.dependencies = len(d.dependencies.topics), d.dependencies
		}
		k.Tasks = q.taskStatuses(d)
		if c := d.chain; c != nil && (now < c.expires || r.state == running || c.wake.lap.count > freeLaps) {
			k.Loop = q.loop(c)
		}
		if r.state == scheduled || r.state != running && d.nextTimer() <= now {
			k.flags |= byTimer
		}
	}
	switch r.state {
	case running:
		k.Started, k.Attempts = q.timeOf(r.since), int(q.workers[r.holder].attempt.count())
	case retrying, debounced:
		k.NextRun = q.timeOf(q.timers.due(r.detail))
	case scheduled:
		k.NextRun, k.Priority = q.timeOf(q.timers.due(r.detail)), Normal
	case waiting:
		k.Wait, k.Priority = new(*r.detail.wait), Normal
		if r.detail.position != 0 {
			k.NextRun = q.timeOf(q.timers.due(r.detail))
		}
	case idle:
		k.Priority = Normal
	}
	return k
}

func (k *rawStatus[K]) status() KeyStatus {
	k.Key = fmt.Sprint(k.key)
	if k.flags&byAdd != 0 {
		k.Causes = append(k.Causes, "add")
	}
	if k.ownKind != "" {
		k.Causes = append(k.Causes, "event on "+k.ownKind+" "+clip(strings.TrimPrefix(k.Key, "/")))
	}
	for _, c := range k.causes {
		k.Causes = append(k.Causes, c.String())
	}
	if k.flags&byTimer != 0 {
		k.Causes = append(k.Causes, "timer")
	}
	if k.flags&byRetry != 0 {
		k.Causes = append(k.Causes, "retry")
	}
	return k.KeyStatus
}

// shortText returns the start of the text of a key or an error, either of which may hold whole objects.
func shortText(value any) string {
	return clip(fmt.Sprint(value)) // Sprint survives a String or Error method that panics.
}

func clip(text string) string { return ratelog.Clip(text, maxText) }

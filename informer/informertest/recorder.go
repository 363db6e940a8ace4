package informertest

import "sync"

// A Recorder is an event handler that remembers its calls, for any informer. The
// zero value is ready, and is safe for concurrent use.
type Recorder struct {
	mu     sync.Mutex
	events []string
}

// Take returns the events since the last call, in order, as "add default/a",
// "update default/a" and "delete default/a". Call [Cluster.Settle] first.
func (r *Recorder) Take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	events := r.events
	r.events = nil
	return events
}

// OnAdd records an add.
func (r *Recorder) OnAdd(obj any, _ bool) { r.record("add", obj) }

// OnUpdate records an update.
func (r *Recorder) OnUpdate(_, obj any) { r.record("update", obj) }

// OnDelete records a delete.
func (r *Recorder) OnDelete(obj any) { r.record("delete", obj) }

func (r *Recorder) record(what string, obj any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, what+" "+nameOf(obj))
}

package apiserver

import (
	"context"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A resourceSet holds plurals. The empty set stands for every resource.
type resourceSet []string

func (s resourceSet) has(res *resource) bool {
	return len(s) == 0 || slices.Contains(s, res.Resource)
}

// HoldWatches keeps back the events of the named resources, or of all, until
// release is called. It covers watches opened meanwhile, but not the objects
// that a watch starts with.
func (s *Server) HoldWatches(resources ...string) (release func()) {
	s.backend.flush()
	j, hold := s.journal, resourceSet(slices.Clone(resources))
	j.mu.Lock()
	defer j.mu.Unlock()
	j.holds[&hold] = struct{}{}
	return func() {
		j.mu.Lock()
		delete(j.holds, &hold)
		j.mu.Unlock()
		j.eachWatcher(hold, (*watcher).wakeReader)
	}
}

type spareKey struct{}

// Spare returns a context whose watches are neither held nor expired.
func Spare(ctx context.Context) context.Context { return context.WithValue(ctx, spareKey{}, true) }

func (w *watcher) spared() bool { return w.req.ctx.Value(spareKey{}) != nil }

func (w *watcher) held() bool {
	for hold := range w.journal.holds {
		if hold.has(w.req.res) && !w.spared() {
			return true
		}
	}
	return false
}

// LetWatchesLast makes idle time cheap for clients: watches opened from now on have few
// bookmarks, and ignore a long timeout, which clients pick at random. A held watch still ends
// at its timeout, since its client would otherwise take the connection for dead.
func (s *Server) LetWatchesLast() { s.journal.lastingWatches.Store(true) }

// CutWatches ends the open watches of the named resources, or of all, dropping
// what they have not yet sent. Clients can resume where they were.
func (s *Server) CutWatches(resources ...string) {
	s.journal.eachWatcher(resources, (*watcher).cut)
}

// ExpireWatches forgets the history of the named resources, or of all, and ends
// their watches with 410 Gone. Clients have to list again.
func (s *Server) ExpireWatches(resources ...string) {
	s.backend.flush()
	j := s.journal
	j.eachTable(resources, func(t *table) {
		j.version++
		t.changes, t.oldest = nil, j.version
		for w := range t.watchers {
			if !w.spared() {
				w.fail(apierrors.NewResourceExpired("too old resource version: the test expired it"))
			}
		}
	})
}

// eachTable calls f with the lock held.
func (j *journal) eachTable(resources resourceSet, f func(*table)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, t := range j.tables {
		if resources.has(t.res) {
			f(t)
		}
	}
}

// eachWatcher calls f with the lock held.
func (j *journal) eachWatcher(resources resourceSet, f func(*watcher)) {
	j.eachTable(resources, func(t *table) {
		for w := range t.watchers {
			f(w)
		}
	})
}

// InternalError returns a 500 in answer to r.
func InternalError(r *http.Request) *http.Response {
	resp := format{}.failure(errInjected)
	resp.Request = r
	return resp
}

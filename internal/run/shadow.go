package run

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// A Shadow is told of what a shadow run leaves undone. Under a context that has one, every write is a
// dry run, no task starts, no finalizer is cleaned up and no Lease is taken.
type Shadow struct {
	// These are called one call at a time. Any may be nil.
	OnQueue func(Runner)
	OnKey   func(SkippedKey)
	OnWrite func(SkippedWrite)
	OnTask  func(SkippedTask)

	mu sync.Mutex
}

// A SkippedWrite is an informer.Change.
type SkippedWrite struct {
	Verb, Resource string
	Key            types.NamespacedName
	Fields         []string
}

// A SkippedKey is a key that had not finished a run when its queue stopped.
type SkippedKey struct{ Queue, Key string }

// A SkippedTask is a task that a run asked for in a shadow.
type SkippedTask struct{ Queue, Key, Name string }

// StartQueue reports a queue that has started, however deep inside another runner it lies.
func (s *Shadow) StartQueue(queue Runner) { report(&s.mu, s.OnQueue, queue) }

// SkipKey reports a key that was not tried.
func (s *Shadow) SkipKey(k SkippedKey) { report(&s.mu, s.OnKey, k) }

// SkipWrite reports what a dry run would have changed.
func (s *Shadow) SkipWrite(w SkippedWrite) { report(&s.mu, s.OnWrite, w) }

// SkipTask reports a task that was not started.
func (s *Shadow) SkipTask(t SkippedTask) { report(&s.mu, s.OnTask, t) }

func report[T any](mu *sync.Mutex, to func(T), what T) {
	if to != nil {
		mu.Lock()
		defer mu.Unlock()
		to(what)
	}
}

type shadowKey struct{}

// WithShadow returns a context that has s. It returns ctx if s is nil, or if ctx has a Shadow already.
func WithShadow(ctx context.Context, s *Shadow) context.Context {
	if s == nil || ShadowOf(ctx) != nil {
		return ctx
	}
	return context.WithValue(ctx, shadowKey{}, s)
}

// ShadowOf returns the context's Shadow, or nil.
func ShadowOf(ctx context.Context) *Shadow {
	s, _ := ctx.Value(shadowKey{}).(*Shadow)
	return s
}

package run

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// A Shadow is told of what a shadow run leaves undone. Under a context that has one, every write is a
// dry run, no task starts, no finalizer is cleaned up and no Lease is taken.
type Shadow struct {
	// OnWrite and OnTask are called one call at a time. Either may be nil.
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

// A SkippedTask is a task that a run asked for in a shadow.
type SkippedTask struct{ Queue, Key, Name string }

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

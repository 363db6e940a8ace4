package run

import (
	"context"
	"slices"
	"strings"
)

type taskScopesKey struct{}

// WithTaskScope returns a context whose tasks EndTasks can end together. Scopes nest.
func WithTaskScope(ctx context.Context, scope string) context.Context {
	return context.WithValue(ctx, taskScopesKey{}, append(slices.Clip(TaskScopes(ctx)), scope))
}

// TaskScopes returns the scopes that ctx is in, the outermost first.
func TaskScopes(ctx context.Context) []string {
	scopes, _ := ctx.Value(taskScopesKey{}).([]string)
	return scopes
}

// EndTasks ends the running key's tasks that were last asked for in a scope. It returns a Waiting
// until all of them have returned, and the key runs again as each does. Outside a run it returns nil.
func EndTasks(ctx context.Context, scope string) error {
	record := From(ctx)
	if record == nil {
		return nil
	}
	if names := record.EndTasks(scope); len(names) > 0 {
		return Waiting("TaskStopping", "these tasks have yet to stop: %s", strings.Join(names, ", "))
	}
	return nil
}

// A SkippedTask is a task that a run asked for under WithoutTasks.
type SkippedTask struct{ Queue, Key, Name string }

type skipTaskKey struct{}

// WithoutTasks returns a context under which queue.Task starts nothing, as a shadow needs. Each call
// of Task is reported to skipped, possibly from several goroutines, and returns a Waiting.
func WithoutTasks(ctx context.Context, skipped func(SkippedTask)) context.Context {
	return context.WithValue(ctx, skipTaskKey{}, skipped)
}

// TaskSkipper returns the function given to WithoutTasks, or nil.
func TaskSkipper(ctx context.Context) func(SkippedTask) {
	skipped, _ := ctx.Value(skipTaskKey{}).(func(SkippedTask))
	return skipped
}

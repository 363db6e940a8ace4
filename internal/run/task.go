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

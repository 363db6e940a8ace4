package queue

import (
	"context"
	"errors"

	"github.com/reconq/reconq/internal/meter"
	"github.com/reconq/reconq/internal/ratelog"
)

// A conflict is routine until a key has failed this many times in a row.
const persistentConflict = 8

// failureLogs has a separate rate limit for each sort of line, so that a flood of retries
// cannot hide a panic.
type failureLogs struct {
	retries, giveUps, panics, loops, slowRuns *ratelog.Log
}

func newFailureLogs() failureLogs {
	return failureLogs{
		retries: ratelog.New(), giveUps: ratelog.New(), panics: ratelog.New(), loops: ratelog.New(), slowRuns: ratelog.New(),
	}
}

// retry logs a failure that will be retried.
func (l failureLogs) retry(ctx context.Context, res *result, failures int32) {
	const message = "Reconcile failed, and will be retried"
	switch {
	case res.outcome == meter.Panic: // logged already, with its stack
	case res.outcome == meter.Conflict && failures < persistentConflict:
		ratelog.Quietly(ctx, res.err, message, "after", res.delay)
	default:
		l.retries.Error(ctx, res.err, message, "after", res.delay)
	}
}

var errLooping = errors.New("the key keeps waking itself")

func (l failureLogs) loop(ctx context.Context, loop *Loop) {
	values := []any{"laps", loop.Laps}
	if loop.Object != "" {
		values = append(values, "object", loop.Object)
	}
	if loop.Rival != "" {
		values = append(values, "rivalFieldManager", loop.Rival)
	}
	l.loops.Error(ctx, errLooping, "Slowing down a loop", values...)
}

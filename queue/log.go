package queue

import (
	"context"

	"go.uber.org/atomic"
	"golang.org/x/time/rate"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/meter"
)

const (
	// Each sort of failure gets logBurst lines, and then logRate a second.
	logRate, logBurst = 1, 20
	// quietLevel is the verbosity at which every failure is logged.
	quietLevel = 4
	// A conflict is routine until a key has failed this many times in a row.
	persistentConflict = 8
)

// failureLogs has a limit for each sort of failure, so that a flood of retries
// cannot hide a panic.
type failureLogs struct {
	retries, giveUps, panics *limitedLog
}

func newFailureLogs() failureLogs {
	return failureLogs{newLimitedLog(), newLimitedLog(), newLimitedLog()}
}

// retry logs a failure that will be retried.
func (l failureLogs) retry(ctx context.Context, res *result, failures int) {
	const message = "Reconcile failed, and will be retried"
	switch {
	case res.outcome == meter.Panic: // logged already, with its stack
	case res.outcome == meter.Conflict && failures < persistentConflict:
		logQuietly(ctx, res.err, message, "after", res.delay)
	default:
		l.retries.report(ctx, res.err, message, "after", res.delay)
	}
}

// A limitedLog logs errors at a bounded rate. Each line says how many were
// suppressed since the one before.
type limitedLog struct {
	lines      *rate.Limiter
	suppressed atomic.Int64
}

func newLimitedLog() *limitedLog {
	return &limitedLog{lines: rate.NewLimiter(logRate, logBurst)}
}

func (l *limitedLog) report(ctx context.Context, err error, message string, values ...any) {
	if !l.lines.Allow() {
		l.suppressed.Inc()
		logQuietly(ctx, err, message, values...)
		return
	}
	if n := l.suppressed.Swap(0); n > 0 {
		values = append(values, "suppressed", n)
	}
	klog.FromContext(ctx).Error(err, message, values...)
}

func logQuietly(ctx context.Context, err error, message string, values ...any) {
	klog.FromContext(ctx).V(quietLevel).Info(message, append(values, "err", err)...)
}

// Package ratelog logs errors at a bounded rate, so that a fault which strikes
// every object does not flood the log.
package ratelog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"
)

const (
	// A Log writes this burst of lines, and then this many a second.
	burst, perSecond = 20, 1
	// quietLevel is the verbosity at which every error is logged.
	quietLevel = 4
	// maxError is how many bytes of an error are logged.
	maxError = 4096
)

// A Log limits one sort of error. It is safe for concurrent use.
type Log struct {
	lines      *rate.Limiter
	suppressed atomic.Int64
}

// New returns a Log that has its whole burst to spend.
func New() *Log { return &Log{lines: rate.NewLimiter(perSecond, burst)} }

// Error logs to the context's logger, or does so quietly if the rate is used up.
// Each line says how many were suppressed since the one before.
func (l *Log) Error(ctx context.Context, err error, message string, values ...any) {
	if !l.lines.Allow() {
		l.suppressed.Add(1)
		Quietly(ctx, err, message, values...)
		return
	}
	if n := l.suppressed.Swap(0); n > 0 {
		values = append(values, "suppressed", n)
	}
	klog.FromContext(ctx).Error(clipError(err), message, values...)
}

// Quietly logs an error that the default verbosity does not show.
func Quietly(ctx context.Context, err error, message string, values ...any) {
	if logger := klog.FromContext(ctx).V(quietLevel); logger.Enabled() {
		logger.Info(message, append(values, "err", clipError(err))...)
	}
}

// Clip returns text, or its start and an ellipsis if it is longer than limit bytes.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func clipError(err error) error {
	if text := fmt.Sprint(err); len(text) > maxError { // Sprint survives an Error method that panics.
		return errors.New(Clip(text, maxError))
	}
	return err
}

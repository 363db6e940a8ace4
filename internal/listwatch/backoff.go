package listwatch

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/reconq/reconq/internal/api"
)

const (
	firstDelay = 200 * time.Millisecond
	cheapDelay = 5 * time.Second  // the longest after a failure that costs the server little
	longDelay  = 30 * time.Second // the longest after any other
	jitter     = 0.2
)

// backOff waits twice as long as last time. cause may be nil.
func (l *Loop) backOff(ctx context.Context, cause error, recovery Recovery) {
	limit := longDelay
	if errors.Is(cause, api.ErrNotServed) || apierrors.IsForbidden(cause) || utilnet.IsConnectionRefused(cause) {
		limit = cheapDelay
	}
	l.delay = min(max(2*l.delay, firstDelay), limit)
	delay := wait.Jitter(l.delay, jitter)
	if seconds, ok := apierrors.SuggestsClientDelay(cause); ok {
		delay = max(delay, min(time.Duration(seconds)*time.Second, longDelay))
	}
	if recovery.Within > 0 {
		delay = min(delay, recovery.Within)
	}
	l.backedOff = true
	l.Probe.Sleep(ctx, delay)
}

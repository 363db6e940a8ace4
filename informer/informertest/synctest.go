package informertest

import (
	"context"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// client-go throttles the errors that it logs by sleeping until a millisecond
// after the last one, by a clock that it first reads at start-up. A synctest
// bubble begins in 2000, so there it would sleep for decades. The throttle is a
// global that is read with no lock, so it can only be removed before tests start.
func init() {
	//nolint:reassign // client-go offers no other way.
	utilruntime.ErrorHandlers = slices.DeleteFunc(utilruntime.ErrorHandlers, func(h utilruntime.ErrorHandler) bool {
		return strings.Contains(runtime.FuncForPC(reflect.ValueOf(h).Pointer()).Name(), "backoffError")
	})
}

// onVirtualTime reports whether the caller is in a synctest bubble, where the
// time has no monotonic reading for Round to strip.
func onVirtualTime() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the reading.
}

// waitForGoroutines is [synctest.Wait], but also returns when ctx ends, since a loop of
// writes never blocks.
func waitForGoroutines(ctx context.Context) {
	blocked := make(chan struct{})
	go func() {
		synctest.Wait()
		close(blocked)
	}()
	select {
	case <-blocked:
	case <-ctx.Done():
	}
}

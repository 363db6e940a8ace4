package queue

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/reconq/reconq/internal/run"
)

// Waiting says that the run did what it could, and that the rest depends on something else. The
// reason is a CamelCase word, as in a condition. The text, formatted as by [fmt.Errorf], says what
// the key waits for, and [Queue.Snapshot] shows both.
//
// It is a success: it costs no attempt, causes no backoff and logs no error. The key runs again
// when something that it fetched changes, when one of its tasks returns, or after a [RequeueAfter]
// that is joined to it. A key with no dependency, unfinished task or timer runs again after the
// backoff's limit, which is 5 minutes by default. As after a failure, the key's own writes do not
// wake it. If a failure is joined to it, the failure decides.
//
// If the API server would refuse the reason in a condition, Waiting returns a failure that says so.
func Waiting(reason, format string, args ...any) error {
	if len(reason) > maxReason || !conditionReason.MatchString(reason) {
		return fmt.Errorf("queue.Waiting: the reason %.80q is not a CamelCase word, such as SecretMissing", reason)
	}
	return run.Waiting(reason, format, args...)
}

// These are the rules for the reason of a metav1.Condition.
const maxReason = 1024

var conditionReason = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$`)

// IsWaiting reports whether a reconciler's result is, wraps or joins a [Waiting], and holds no
// failure. Of several reasons, it returns the first.
func IsWaiting(err error) (reason string, ok bool) {
	var v verdict
	if v.add(err); v.failures > 0 {
		return "", false
	}
	return v.waitReason, v.waitReason != ""
}

// A Wait says what a key's last run was [Waiting] for.
type Wait struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// awaitsSomething reports whether anything but an add will run the key again.
func (d *detail) awaitsSomething() bool {
	return d.dependencies != nil || d.nextTimer() != never || slices.ContainsFunc(d.tasks, (*task).unfinished)
}

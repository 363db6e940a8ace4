package informertest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

// persistentAttempts is how many times in a row a key must fail before it counts as one that keeps failing.
const persistentAttempts = 5

// SettleFailing is [Cluster.Settle] for a controller that is meant to fail: keys that
// keep failing count as settled. It returns an error for each, in order of queue and
// key, with their names and the text of the last failure.
//
// A key keeps failing if its queue has given up on it, or if it has failed five times
// in a row, the last of them after all other work was done. So the call takes as long
// as the key's backoff. It does not wait for a retry that is due after half of Settle's limit.
func (c *Cluster) SettleFailing() []error {
	c.t.Helper()
	p := retryWaiter{horizon: time.Now().Add(settleLimit() / 2)}
	c.settleWithinLimit(func(ctx context.Context) string {
		// A key may be failing only because another key has not finished. So every failing key gets another attempt,
		// until two rounds in a row end with the same keys failing.
		for {
			if waitingFor := c.settle(ctx, p.waitOf); waitingFor != "" {
				return waitingFor
			}
			before := p.failing
			p.failing = failingKeysOf(c.liveRuns())
			if maps.EqualFunc(before, p.failing, func(_, _ failure) bool { return true }) {
				return ""
			}
		}
	})
	return p.failing.errors()
}

// An inspectable is a queue of any key type.
type inspectable interface {
	Snapshot(maxKeys int) queue.Snapshot
	WaitIdle(context.Context) error
}

// A retryWaiter decides how long SettleFailing waits for a queue's retries.
type retryWaiter struct {
	horizon time.Time   // Retries that are due after it are not waited for.
	failing failingKeys // Each of these is to be tried again.
}

func (p *retryWaiter) waitOf(runner informer.Runner) waitFunc {
	q, ok := runner.(inspectable)
	if !ok {
		return waitIdleOf(runner)
	}
	// A queue announces only that it is idle, so its failures are polled.
	return func(ctx context.Context) error {
		for pause := time.Millisecond; !p.onlyFails(q); pause = min(pause+pause/4, time.Second) {
			if err := ctx.Err(); err != nil {
				return err
			}
			paused, cancel := context.WithTimeout(ctx, pause)
			_ = q.WaitIdle(paused) // The loop looks again, whatever ended the wait.
			cancel()
		}
		return nil
	}
}

// onlyFails reports whether q has no work but keys that keep failing.
func (p *retryWaiter) onlyFails(q inspectable) bool {
	s := q.Snapshot(math.MaxInt)
	return s.Running+s.Ready+s.Debounced == 0 && !slices.ContainsFunc(s.Keys, func(k queue.KeyStatus) bool {
		enough := max(persistentAttempts, p.failing[queuedKey{q, k.Key}].Attempts+1)
		return k.State == queue.Retrying && k.Attempts < enough && k.NextRun.Before(p.horizon)
	})
}

type queuedKey struct {
	queue inspectable
	key   string
}

type failure struct {
	queueName string
	queue.KeyStatus
}

// failingKeys are the keys whose last run failed.
type failingKeys map[queuedKey]failure

func failingKeysOf(runs []*run) failingKeys {
	failing := failingKeys{}
	for _, r := range runs {
		for _, runner := range r.runners {
			q, ok := runner.(inspectable)
			if !ok {
				continue
			}
			s := q.Snapshot(math.MaxInt)
			for _, k := range s.Keys {
				if k.LastError != "" {
					failing[queuedKey{q, k.Key}] = failure{s.Name, k}
				}
			}
		}
	}
	return failing
}

func (f failingKeys) errors() (errs []error) {
	for _, k := range slices.SortedFunc(maps.Values(f), func(a, b failure) int {
		return cmp.Or(cmp.Compare(a.queueName, b.queueName), cmp.Compare(a.Key, b.Key))
	}) {
		errs = append(errs, fmt.Errorf("queue %q: key %s is failing: %s", k.queueName, k.Key, k.LastError))
	}
	return errs
}

// String gives each of the first few keys a line of its own.
func (f failingKeys) String() string {
	const shown = 10
	var lines strings.Builder
	for _, err := range f.errors()[:min(len(f), shown)] {
		fmt.Fprintf(&lines, "\n%v", err)
	}
	if len(f) > shown {
		fmt.Fprintf(&lines, "\nand %d more keys are failing", len(f)-shown)
	}
	return lines.String()
}

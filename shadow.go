package reconq

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/launch"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/monitor"
)

const (
	pollInterval = time.Second      // between looks at the queues
	addTime      = 10 * time.Second // for runners other than queues to add their keys
	tryLimit     = 5 * time.Minute  // for one run, and for the keys that arrive after the start
)

// runShadow is Main's -shadow. It runs the program in a shadow until every key has been tried, and
// writes to out what it found.
func runShadow(ctx context.Context, out io.Writer, cfg *rest.Config, name string, setup func(*App) error, opts []informer.ClientOption) error {
	report := newShadowReport()
	shadow := &run.Shadow{OnQueue: report.addQueue, OnWrite: report.addWrite, OnKey: report.addKey, OnTask: report.addTask}
	err := Run(run.WithShadow(ctx, shadow), cfg, name, func(app *App) error {
		if err := setup(app); err != nil {
			return err
		}
		hasOtherRunners := slices.ContainsFunc(slices.Concat(app.added, app.everywhere), func(r informer.Runner) bool {
			_, isQueue := r.(monitor.Queue)
			return !isQueue
		})
		app.Add(informer.RunnerFunc(func(ctx context.Context) error {
			awaitAllTried(ctx, report.startedQueues, hasOtherRunners)
			report.addInformers(app.Client.Snapshot()) // Once the Client has stopped, they all have an error.
			return ErrDone
		}))
		return nil
	}, opts...)
	if err == nil && ctx.Err() != nil {
		err = errors.New("-shadow: interrupted before every key was tried")
	}

	text, isClean := report.finish()
	if err != nil && isClean {
		return err
	}
	_, writeErr := io.WriteString(out, text)
	if err := errors.Join(err, writeErr); err != nil || isClean {
		return err
	}
	return launch.WithExitCode(3, errors.New("-shadow found changes, keys that failed, or something that it could not try"))
}

// awaitAllTried returns once the queues have tried the keys that they started with, and two checks in a row have
// found no untried key. A single check could miss a key that is on its way from one queue to another.
// awaitAllTried gives up at the limit, and the queues then report the keys that are left.
func awaitAllTried(ctx context.Context, queues func() []monitor.Queue, hasOtherRunners bool) {
	earliest := time.Now()
	if hasOtherRunners {
		earliest = earliest.Add(addTime)
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	deadline := time.Now().Add(tryLimit)
	for quiet := 0; (quiet < 2 || time.Now().Before(earliest)) && time.Now().Before(deadline); quiet++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, q := range queues() {
			switch s := q.Search("", math.MaxInt); {
			case !s.Active:
			case slices.ContainsFunc(s.Keys, isStuck):
				return
			case !s.Synced:
				quiet, deadline = -1, time.Now().Add(tryLimit)
			case untried(s) > 0:
				quiet = -1
			}
		}
	}
}

// isStuck reports whether a run has lasted longer than the limit. In a shadow, that happens to a run that
// waits to see its own write.
func isStuck(k queue.KeyStatus) bool {
	return k.State == queue.Running && time.Since(k.Started) >= tryLimit
}

// untried counts the keys that are running or ready to run. It leaves out the keys that are only running
// again after a failure, in a loop or on a timer. No write is stored in a shadow, so those keys might never
// finish.
func untried(s queue.Snapshot) int {
	n := s.Running + s.Ready + s.Debounced
	for _, k := range s.Keys {
		counted := k.State == queue.Running || k.State == queue.Ready || k.State == queue.Debounced
		if counted && (k.LastError != "" || k.Loop != nil || slices.Equal(k.Causes, []string{"timer"})) {
			n--
		}
	}
	return n
}

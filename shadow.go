package reconq

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/launch"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/monitor"
)

const (
	restInterval = time.Second      // between looks at the queues
	feedTime     = 10 * time.Second // for runners other than queues to add their keys
	restLimit    = 5 * time.Minute  // for the keys that arrive after the start
)

// runShadow is Main's -shadow. It runs the program on a shadow Client until every key has
// been tried, and writes to out what it found.
func runShadow(ctx context.Context, out io.Writer, cfg *rest.Config, name string, setup func(*App) error, opts []informer.ClientOption) error {
	report := newShadowReport()
	queues := new(startedQueues)
	err := Run(run.WithListener(ctx, queues.add), cfg, name, func(app *App) error {
		if err := setup(app); err != nil {
			return err
		}
		hasFeeders := len(queuesAmong(app.added)) < len(app.added)
		app.Add(informer.RunnerFunc(func(ctx context.Context) error { return awaitRest(ctx, queues, hasFeeders) }))
		return nil
	}, append(slices.Clip(opts), informer.WithShadow(report.addChange))...)
	if err == nil && ctx.Err() != nil {
		err = errors.New("-shadow: interrupted before every key was tried")
	}

	for _, q := range queues.all() {
		report.addQueue(q)
	}
	found := report.hasFindings()
	if err != nil && !found {
		return err // An empty report would read as a clean one.
	}
	_, writeErr := io.WriteString(out, report.String())
	if err := errors.Join(err, writeErr); err != nil || !found {
		return err
	}
	return launch.WithExitCode(3, errors.New("-shadow found changes, or keys that failed"))
}

// startedQueues are those that have run, also inside a runner of the user's.
type startedQueues struct {
	mu     sync.Mutex
	queues []monitor.Queue
}

func (s *startedQueues) add(r run.Runner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if q, ok := r.(monitor.Queue); ok && !slices.Contains(s.queues, q) {
		s.queues = append(s.queues, q)
	}
}

func (s *startedQueues) all() []monitor.Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.queues)
}

// awaitRest returns ErrDone once the queues have tried the keys that they started with, and
// two looks in a row have found no other waiting for its try. One look would miss a key that
// is on its way from one queue to another.
func awaitRest(ctx context.Context, queues *startedQueues, hasFeeders bool) error {
	earliest := time.Now()
	if hasFeeders {
		earliest = earliest.Add(feedTime)
	}
	ticker := time.NewTicker(restInterval)
	defer ticker.Stop()
	deadline := time.Now().Add(restLimit)
	for quiet := 0; quiet < 2 || time.Now().Before(earliest); quiet++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		for _, q := range queues.all() {
			s := q.Search("", math.MaxInt)
			switch {
			case !s.Synced:
				quiet, deadline = -1, time.Now().Add(restLimit)
			case untried(s) == 0:
			case time.Now().After(deadline):
				return fmt.Errorf("-shadow: the queue %q still has keys to try, %v after those of the start", s.Name, restLimit)
			default:
				quiet = -1
			}
		}
	}
	return ErrDone
}

// untried counts the keys that are running or about to, but for those that only go round again
// after a failure, in a loop or on a timer. With no write landing, those would never end.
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

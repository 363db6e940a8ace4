package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/run"
)

// A Runner works until its context ends. A queue is one.
type Runner = interface{ Run(context.Context) error }

// A Leader is one replica's part in an election. It is a [Runner] that runs
// others while it holds the Lease.
type Leader struct {
	config  Config
	runners []Runner

	// Only Run uses these, on one goroutine at a time.
	lock    *lock
	setback setback

	access  *access
	running atomic.Bool
	term    atomic.Pointer[deadline] // It is nil between terms.
}

// NewLeader returns a candidate for the Lease that c names, or an error that
// names the field at fault. It sends no request. Each runner is run once a term,
// so it must allow Run to be called again.
func NewLeader(cfg *rest.Config, c Config, runners ...Runner) (*Leader, error) {
	if cfg == nil {
		return nil, errors.New("lease: the rest.Config is nil")
	}
	if i := slices.Index(runners, nil); i >= 0 {
		return nil, fmt.Errorf("lease: runners[%d] is nil", i)
	}
	c = c.withDefaults()
	if err := c.validate(); err != nil {
		return nil, fmt.Errorf("lease: %w", err)
	}

	// A renewal must never wait in a rate limiter behind the controller's writes.
	cfg = rest.CopyConfig(cfg)
	cfg.RateLimiter, cfg.QPS = nil, -1
	cfg.Timeout = c.requestTimeout()
	leases, err := coordinationv1.NewForConfig(cfg)
	if err != nil {
		return nil, fmt.Errorf("lease: %w", err)
	}
	access := &access{}
	return &Leader{
		config:  c,
		runners: slices.Clone(runners),
		lock:    &lock{config: c, client: leases.RESTClient(), access: access},
		access:  access,
	}, nil
}

// Run stands for election and runs the runners whenever it leads, until ctx ends
// or a runner fails. It returns the runners' errors, or nil, once all have
// returned. A runner's nil ends nothing. A concurrent second call is an error.
//
// Under informer.Client.Run, a term begins by bringing the client's caches up to
// date, unless this replica has just created the first Lease that it knows of. If
// that fails, Run logs why, releases the Lease and stands again.
//
// When ctx ends, Run goes on renewing while the runners finish, and then releases
// the Lease, so that a standby need not wait for it to expire. A runner that
// fails while stopping, as a queue does when a reconcile ignores cancellation,
// may have left work running: the Lease is then left to expire.
//
// When the Lease is lost, the runners' context is cancelled with the cause
// queue.ErrAbort, which leaves reconciles no grace, and ends a grace period that
// has begun. Once the runners have returned, Run stands again.
//
// After a lost Lease, an unanswered claim or a failure to bring the caches up to
// date, the replica makes no claim for two LeaseDurations, so that a healthy one
// can win.
//
// Trouble with the API server never ends Run: see [Leader.Err]. A holder with
// another [Config.Scope] does, after 15 minutes.
//
// In a shadow, Run leaves the Lease alone, and only runs the runners.
//
// The winner renews the Lease while its caches list again, and a stop or a lost Lease cancels those
// lists. It waits for a slow list, and through 5 minutes of 429s. The lists have failed once a required
// informer has been failing for the client's start timeout since the win; with a timeout of zero the
// winner waits for ever. A leader that finds its Lease deleted creates the Lease again, and goes on. A
// standby that has seen the Lease waits as long after its deletion as after a last renewal.
func (l *Leader) Run(ctx context.Context) error {
	wasRunning := l.running.Swap(true)
	if wasRunning {
		return fmt.Errorf("lease %s: Run is already running", l.Lease())
	}
	defer l.running.Store(false)
	if run.ShadowOf(ctx) != nil {
		return run.All(ctx, l.runners).Err
	}

	for ctx.Err() == nil {
		won, err := l.stand(ctx)
		if won == nil {
			l.release(ctx) // A claim that was not answered may have landed.
			return err
		}
		if err := l.lead(ctx, *won); err != nil {
			return err
		}
	}
	return nil
}

// IsLeader reports whether this replica holds the Lease, as far as it knows. It
// is for display: work that needs the Lease belongs in a runner.
func (l *Leader) IsLeader() bool {
	term := l.term.Load()
	return term != nil && term.check() == nil
}

// Lease returns the Lease's "namespace/name".
func (l *Leader) Lease() string { return l.config.Namespace + "/" + l.config.Name }

// Err returns why the last request for the Lease failed, such as a missing right,
// or nil. A write that was forbidden is reported until one succeeds. Losing an
// election is not a failure.
func (l *Leader) Err() error { return l.access.err() }

// Ready returns nil if this replica is fit to lead, whether it leads or not, so
// that a rollout does not replace a working leader with one that cannot work.
//
// It returns an error until Run has read the Lease, or found that there is none,
// and has tried a write. It also does while the server forbids the replica to read
// or write the Lease. A standby finds that out by a dry run, which changes nothing.
// An outage does not make a ready replica unready.
//
// A missing namespace counts as a refusal. A standby makes its dry run once a minute, and at each look
// at the Lease while the dry run fails. The right to create is tested only when there is no Lease.
func (l *Leader) Ready() error {
	err := l.access.ready()
	if err != nil {
		return fmt.Errorf("lease %s: %w", l.Lease(), err)
	}
	return nil
}

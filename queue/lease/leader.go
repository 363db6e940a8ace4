// Package lease runs a controller in one of its replicas at a time, chosen by a
// Kubernetes Lease.
//
//	leader, err := lease.NewLeader(cfg, lease.Config{Name: "signer"}, q)
//	if err != nil {
//		return err
//	}
//	return client.Run(ctx, leader)
//
// Every replica fills its caches and collects keys, so a standby starts work as
// soon as it is elected. The replicas need the rights to get, create and update
// the Lease.
//
// # A Lease is not a fence
//
// The API server does not check the Lease when it takes a write. A leader that
// is paused (a frozen virtual machine, SIGSTOP) can wake after its successor has
// started, and write before it notices. A request in flight can land late as
// well, and deleting the Lease lets a standby start up to one RetryPeriod before
// the leader stops. Keep reconciles idempotent and their writes conditional, as
// the informer package's Modify is.
package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/atomic"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
)

// A Runner works until its context ends. A queue is one.
type Runner = interface{ Run(context.Context) error }

// A Leader is one replica's part in an election. It is a [Runner] that runs
// others while it holds the Lease.
type Leader struct {
	config  Config
	leases  coordinationv1.LeasesGetter
	runners []Runner

	running atomic.Bool
	leading atomic.Bool
	err     atomic.Error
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
	return &Leader{config: c, leases: leases, runners: slices.Clone(runners)}, nil
}

// Run stands for election and runs the runners whenever it leads, until ctx ends
// or a runner fails. It returns the runners' errors, or nil, once all have
// returned. A runner's nil ends nothing. A concurrent second call is an error.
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
// Trouble with the API server never ends Run: see [Leader.Err].
func (l *Leader) Run(ctx context.Context) error {
	if !l.running.CompareAndSwap(false, true) {
		return fmt.Errorf("lease %s: Run is already running", l.Lease())
	}
	defer l.running.Store(false)

	for ctx.Err() == nil {
		if err := l.term(ctx); err != nil {
			return err
		}
	}
	return nil
}

// IsLeader reports whether this replica holds the Lease, as far as it knows. It
// is for display: work that needs the Lease belongs in a runner.
func (l *Leader) IsLeader() bool { return l.leading.Load() }

// Lease returns the Lease's "namespace/name".
func (l *Leader) Lease() string { return l.config.Namespace + "/" + l.config.Name }

// Err returns why the last request for the Lease failed, such as a missing right,
// or nil. Losing an election is not a failure.
func (l *Leader) Err() error { return l.err.Load() }

// Package demotest runs an example's setup function in its unit tests.
package demotest

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/launch"
)

// Run calls reconq.Run in the background, until stop is called or the test ends. Its error
// fails the test, and the cluster's Settle waits for its caches and queues.
func Run(cluster *informertest.Cluster, cfg *rest.Config, name string, setup func(*reconq.App) error, opts ...informer.ClientOption) (stop func()) {
	p := &program{synced: make(chan struct{}), ended: make(chan struct{})}
	p.RunnerFunc = func(ctx context.Context) error {
		defer close(p.ended)
		return reconq.Run(launch.WithSettings(ctx, launch.Settings{OnSync: p.noteSync}), cfg, name, setup, opts...)
	}
	return cluster.Run(cluster.Client(), p)
}

// A program is a runner that is idle when all of its own runners are.
type program struct {
	informer.RunnerFunc
	synced, ended chan struct{}
	runners       []informer.Runner // set before synced is closed
}

func (p *program) noteSync(runners []informer.Runner) {
	p.runners = runners
	close(p.synced)
}

func (p *program) WaitIdle(ctx context.Context) error {
	select {
	case <-p.synced:
	case <-p.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	for range p.runners { // One queue can add to another that was found idle before it.
		for _, r := range p.runners {
			if q, ok := r.(interface{ WaitIdle(context.Context) error }); ok {
				if err := q.WaitIdle(ctx); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

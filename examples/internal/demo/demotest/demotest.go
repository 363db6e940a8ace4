// Package demotest runs an example's setup function in its unit tests.
package demotest

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

// Run has the cluster's Start call reconq.Run with the other arguments.
func Run(cluster *informertest.Cluster, cfg *rest.Config, name string, setup func(*reconq.App) error, opts ...informer.ClientOption) (stop func()) {
	return cluster.Start(func(ctx context.Context) error { return reconq.Run(ctx, cfg, name, setup, opts...) })
}

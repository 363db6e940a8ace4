package lease_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue/lease"
)

// Shorter timings than the defaults keep the tests quick.
const (
	leaseDuration = 7 * time.Second
	renewDeadline = 4 * time.Second
	retryPeriod   = time.Second
)

// A candidate is a Leader in the test's own process.
type candidate struct {
	*lease.Leader
	started chan time.Time
	stopped chan time.Time
}

// startCandidate runs a Leader until the test ends.
func startCandidate(t *testing.T, cfg *rest.Config, namespace, name string) *candidate {
	t.Helper()
	c := &candidate{started: make(chan time.Time, 10), stopped: make(chan time.Time, 10)}
	config := lease.Config{
		Namespace:     namespace,
		Name:          name,
		LeaseDuration: leaseDuration,
		RenewDeadline: renewDeadline,
		RetryPeriod:   retryPeriod,
	}
	var err error
	c.Leader, err = lease.NewLeader(cfg, config, informer.RunnerFunc(func(ctx context.Context) error {
		c.started <- time.Now()
		<-ctx.Done()
		c.stopped <- time.Now()
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- c.Run(t.Context()) }()
	t.Cleanup(func() {
		err := <-done
		if err != nil {
			t.Errorf("Run = %v", err)
		}
	})
	return c
}

func await(t *testing.T, what string, c <-chan time.Time) (at time.Time) {
	t.Helper()
	select {
	case at = <-c:
	case <-time.After(harness.Patience):
		t.Fatalf("gave up waiting until %s", what)
	}
	return at
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

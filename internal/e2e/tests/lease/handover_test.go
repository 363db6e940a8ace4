// Package lease_test runs replicas of one controller against a real server.
package lease_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// Run it with -v for the handover times.
func TestThreeReplicasNeverWorkAtOnceAndLoseNoChange(t *testing.T) {
	t.Parallel()
	maps := coreclient.NewForConfigOrDie(server.Config()).ConfigMaps(namespace)
	replicas := []*replica{startReplica(t), startReplica(t), startReplica(t)}
	for _, r := range replicas {
		r.WaitForLog("Attempting to acquire")
	}
	stopLoad := startLoad(t, maps)

	leader := awaitLeader(t, replicas, nil).replica
	handOver := func(fault string, inflict func(*replica)) {
		time.Sleep(3 * time.Second) // of work under load
		at := time.Now()
		inflict(leader)
		next := awaitLeader(t, replicas, leader)
		spans := leader.spans()
		ended := spans[len(spans)-1].to
		if ended.IsZero() {
			t.Fatalf("%s: the old leader is still working beside its successor", fault)
		}
		t.Logf("%s: the old leader's work ended after %.1fs, and its successor's began after %.1fs",
			fault, ended.Sub(at).Seconds(), next.from.Sub(at).Seconds())
		leader = next.replica
	}

	// Each replica leads after the first fault, so the one cut off leads again.
	var heal func()
	handOver("cut off", func(r *replica) { heal = r.network.Partition() })
	heal()
	handOver("killed", func(r *replica) { r.Kill(); r.killed = time.Now() })
	handOver("stopped, with 3s of grace", func(r *replica) { r.Stop() })

	created := stopLoad()
	harness.Eventually(t, "every ConfigMap is done", func() error {
		list, err := maps.List(t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		done := slices.DeleteFunc(list.Items, func(cm corev1.ConfigMap) bool { return cm.Data["done"] == "" })
		if len(done) != created {
			return fmt.Errorf("%d of %d are", len(done), created)
		}
		return nil
	})
	leader.Stop()
	t.Logf("%d changes, none lost", created)

	var spans []span
	for _, r := range replicas {
		spans = append(spans, r.spans()...)
	}
	for i, a := range spans {
		for _, b := range spans[:i] {
			if a.replica != b.replica && a.from.Before(b.to) && b.from.Before(a.to) {
				t.Errorf("two replicas worked at once: from %v to %v, and from %v to %v", a.from, a.to, b.from, b.to)
			}
		}
	}
}

// awaitLeader returns the open span of a replica other than old.
func awaitLeader(t *testing.T, replicas []*replica, old *replica) (open span) {
	t.Helper()
	harness.Eventually(t, "another replica works", func() error {
		for _, r := range replicas {
			if spans := r.spans(); r != old && len(spans) > 0 && spans[len(spans)-1].to.IsZero() {
				open = spans[len(spans)-1]
				return nil
			}
		}
		return errors.New("none does")
	})
	return open
}

// startLoad creates 20 ConfigMaps a second. Each changes only once, so that no
// later change can make up for a lost one.
func startLoad(t *testing.T, maps coreclient.ConfigMapInterface) (stop func() (created int)) {
	ctx, cancel := context.WithCancel(t.Context())
	var load errgroup.Group
	created := 0
	load.Go(func() error {
		for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
			cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("change-", created)}}
			if _, err := maps.Create(t.Context(), cm, metav1.CreateOptions{}); err != nil {
				return err
			}
			created++
		}
		return nil
	})
	return func() int {
		cancel()
		if err := load.Wait(); err != nil {
			t.Fatal(err)
		}
		return created
	}
}

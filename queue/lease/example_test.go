package lease_test

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/apiserver"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/lease"
)

// Two replicas lead in turn.
func Example() {
	server, err := apiserver.New(apiserver.Options{}) // stands in for a cluster
	if err != nil {
		panic(err)
	}
	defer server.Close()

	for _, replica := range []string{"first", "second"} {
		ctx, stop := context.WithCancel(context.Background())
		q := queue.New("signer", queue.WithReconciler(func(_ context.Context, key string) error {
			fmt.Println("the", replica, "replica reconciles", key)
			stop()
			return nil
		}))
		q.Add("web")

		leader, err := lease.NewLeader(server.Config(), lease.Config{Namespace: "default", Name: "signer"}, q)
		if err != nil {
			panic(err)
		}
		// With informers this is client.Run(ctx, leader). A clean stop releases
		// the Lease, so the next replica does not wait for it to expire.
		if err := leader.Run(ctx); err != nil {
			panic(err)
		}
	}
	// Output:
	// the first replica reconciles web
	// the second replica reconciles web
}

func ExampleConfig() {
	_, err := lease.NewLeader(&rest.Config{}, lease.Config{Namespace: "default", Name: "signer", LeaseDuration: 12 * time.Second})
	fmt.Println(err)
	// Output:
	// lease: Config.LeaseDuration (12s) must exceed RenewDeadline (10s) plus RetryPeriod (2s), or a successor could start before the leader stops
}

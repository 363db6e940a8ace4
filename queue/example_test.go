package queue_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/queue"
)

// drain runs q, without logging, until it has nothing left to do.
func drain[K comparable](q *queue.Queue[K]) {
	ctx, stop := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	go func() {
		defer stop()
		_ = q.WaitIdle(ctx)
	}()
	if err := q.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

func printKey[K comparable](_ context.Context, key K) error {
	fmt.Println(key)
	return nil
}

// Adds merge, and a key that fails is retried.
func Example() {
	q := queue.New("greeter", queue.WithReconciler(func(ctx context.Context, name string) error {
		fmt.Println(name, "attempt", queue.Attempt(ctx))
		if queue.Attempt(ctx) < 3 {
			return errors.New("not yet")
		}
		return nil
	}))
	q.Add("web")
	q.Add("web")

	ctx, stop := context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	go func() {
		defer stop()
		_ = q.WaitIdle(ctx)
	}()
	fmt.Println("Run returned", q.Run(ctx))
	// Output:
	// web attempt 1
	// web attempt 2
	// web attempt 3
	// Run returned <nil>
}

func ExampleWithGiveUp() {
	q := queue.New("mailer",
		queue.WithReconciler(func(context.Context, string) error { return errors.New("mailbox is full") }),
		queue.WithMaxAttempts(3),
		queue.WithGiveUp(func(ctx context.Context, key string, err error) {
			fmt.Printf("gave up on %s after %d attempts: %v\n", key, queue.Attempt(ctx), err)
		}))
	q.Add("report")
	drain(q)
	// Output: gave up on report after 3 attempts: mailbox is full
}

func ExamplePermanent() {
	q := queue.New("parser", queue.WithReconciler(func(ctx context.Context, _ string) error {
		fmt.Println("attempt", queue.Attempt(ctx))
		return queue.Permanent(errors.New("spec.schedule is not a cron expression"))
	}))
	q.Add("backup")
	drain(q)

	key := q.Snapshot(1).Keys[0]
	fmt.Printf("%s is %s: %s\n", key.Key, key.State, key.LastError)
	// Output:
	// attempt 1
	// backup is abandoned: spec.schedule is not a cron expression
}

func ExampleRetryAfter() {
	q := queue.New("dns", queue.WithReconciler(func(ctx context.Context, _ string) error {
		if queue.Attempt(ctx) == 1 {
			return queue.RetryAfter(errors.New("too many requests"), 20*time.Millisecond)
		}
		fmt.Println("done at attempt", queue.Attempt(ctx))
		return nil
	}))
	q.Add("example.com")
	drain(q)
	// Output: done at attempt 2
}

func ExampleRequeueAfter() {
	q := queue.New("renewer", queue.WithReconciler(func(context.Context, string) error {
		return queue.RequeueAfter(24 * time.Hour)
	}))
	q.Add("certificate")
	drain(q)

	key := q.Snapshot(1).Keys[0]
	fmt.Println(key.Key, "runs again in", time.Until(key.NextRun).Round(time.Hour))
	// Output: certificate runs again in 24h0m0s
}

func ExampleWaiting() {
	q := queue.New("sites", queue.WithReconciler(func(_ context.Context, site string) error {
		// A reconciler that had fetched the Secret would run again as soon as it was created.
		return queue.Waiting("SecretMissing", "the Secret %s-tls does not exist", site)
	}))
	q.Add("shop")
	drain(q)

	key := q.Snapshot(1).Keys[0]
	fmt.Printf("%s is %s, %s: %s\n", key.Key, key.State, key.Wait.Reason, key.Wait.Message)
	// Output: shop is waiting, SecretMissing: the Secret shop-tls does not exist
}

func ExampleTask() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	generation := 1 // Another value would stop the backup, and start a new one.

	q := queue.New("databases", queue.WithReconciler(func(ctx context.Context, db string) error {
		location, err := queue.Task(ctx, "backup", generation, func(context.Context) (string, error) {
			return "s3://backups/" + db, nil // This may take hours, and holds no worker.
		})
		if err != nil {
			fmt.Println(err)
			return err // It is a Waiting while the task runs.
		}
		fmt.Println("backed up to", location)
		stop()
		return nil
	}))
	q.Add("orders")
	fmt.Println("Run returned", q.Run(ctx))
	// Output:
	// the task "backup" has not finished
	// backed up to s3://backups/orders
	// Run returned <nil>
}

func ExampleQueue_AddWithPriority() {
	q := queue.New("ordered", queue.WithReconciler(printKey[string]))
	q.Add("backlog") // Low, because Run has not been called
	q.AddWithPriority("routine", queue.Normal)
	q.AddWithPriority("urgent", queue.High)
	drain(q)
	// Output:
	// urgent
	// routine
	// backlog
}

func ExampleWithFairness() {
	tenant := func(key string) string {
		tenant, _, _ := strings.Cut(key, ":")
		return tenant
	}
	q := queue.New("fair", queue.WithReconciler(printKey[string]), queue.WithFairness(tenant))
	for _, key := range []string{"noisy:1", "noisy:2", "noisy:3", "quiet:1"} {
		q.Add(key)
	}
	drain(q)
	// Output:
	// noisy:1
	// quiet:1
	// noisy:2
	// noisy:3
}

func ExampleWithDebounce() {
	q := queue.New("reloader", queue.WithReconciler(printKey[string]),
		queue.WithDebounce(10*time.Millisecond, time.Second))
	for range 100 {
		q.Add("config")
	}
	drain(q)
	// Output: config
}

func ExampleQueue_Cancel() {
	q := queue.New("jobs", queue.WithReconciler(printKey[string]))
	q.Add("kept")
	q.Add("dropped")
	q.Cancel("dropped")
	drain(q)
	// Output: kept
}

func ExampleQueue_Snapshot() {
	q := queue.New("sites", queue.WithReconciler(printKey[types.NamespacedName]))
	q.AddFor(types.NamespacedName{Namespace: "shop", Name: "web"}, &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1"},
	})
	for _, key := range q.Snapshot(10).Keys {
		fmt.Println(key.Key, key.State, key.Causes)
	}
	// Output: shop/web ready [event on Pod shop/web-1]
}

// With OpenTelemetry, the function starts a span, and returns one that records the error and ends it.
func ExampleWithTrace() {
	trace := func(ctx context.Context, run queue.RunInfo) (context.Context, func(error)) {
		fmt.Println("start", run.Queue, run.Key, run.Attempt, run.Causes)
		return ctx, func(err error) { fmt.Println("end:", err) }
	}
	q := queue.New("sites", queue.WithReconciler(func(ctx context.Context, _ string) error {
		if queue.Attempt(ctx) == 1 {
			return errors.New("not yet")
		}
		return queue.RequeueAfter(time.Hour)
	}), queue.WithTrace(trace))
	q.Add("web")
	drain(q)
	// Output:
	// start sites web 1 [add]
	// end: not yet
	// start sites web 2 [add retry]
	// end: <nil>
}

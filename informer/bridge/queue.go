package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
	"github.com/reconq/reconq/queue/monitor"
)

// Add has the manager run the runners as it runs controllers: on the leader, once the cache has
// synced, and with its logger. An error from one stops the manager. Their context ends with the
// cause [queue.ErrAbort], since the manager gives reconciles no grace period either.
//
// While it runs, a queue is in controller-runtime's metrics registry as a controller of its name.
// So that name must be unique among controllers, unless the manager has SkipNameValidation.
//
// The manager's cache must be from [NewManager] or [NewCache].
//
// The queue's own options, and not controller.Options or the manager's defaults, set its workers,
// timeout and backoff. Its log lines have the keys queue, key and attempt. In the metrics a requeue
// counts as result="success" and as no retry, the label priority is empty, and reconcile_time_seconds
// has 13 of the 40 buckets.
func Add(mgr manager.Manager, runners ...informer.Runner) error {
	c, ok := mgr.GetCache().(*informerCache)
	if !ok {
		return errOtherCache
	}
	if n := slices.Index(runners, nil); n >= 0 {
		return fmt.Errorf("bridge: runner %d is nil", n)
	}
	for _, runner := range runners {
		var name string
		var series prometheus.Gatherer // These two are set if the runner is a queue.
		if q, ok := runner.(monitor.Queue); ok {
			name, series = q.Search("", 0).Name, measure(q)
			if err := claimName(mgr, name); err != nil {
				return fmt.Errorf("bridge: queue %q: %w", name, err)
			}
		}
		err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { // A RunnableFunc runs only on the leader.
			select {
			case <-c.ready:
			case <-ctx.Done(): // The cache has failed to start.
				return nil
			}
			if series != nil {
				hide := queueMetrics().show(name, series)
				defer hide()
			}
			return runUntilAborted(log.IntoContext(ctx, mgr.GetLogger()), runner)
		}))
		if err != nil {
			return err
		}
	}
	return nil
}

// claimName takes a name in controller-runtime's list of controllers, which only making one can do.
func claimName(mgr manager.Manager, name string) error {
	_, err := controller.NewUnmanaged(name, controller.Options{
		Reconciler:         reconcile.Func(nil),
		SkipNameValidation: mgr.GetControllerOptions().SkipNameValidation,
	})
	return err
}

// runUntilAborted runs a runner under a context that ends when ctx does, but with the cause queue.ErrAbort.
func runUntilAborted(ctx context.Context, runner informer.Runner) error {
	run, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	stop := context.AfterFunc(ctx, func() { abort(queue.ErrAbort) })
	defer stop()
	return runner.Run(run)
}

// Reconciler returns r as a queue's reconciler. A reconcile.TerminalError is [queue.Permanent], and
// Result.RequeueAfter is [queue.RequeueAfter]. Result.Requeue runs the key again at once, slowed
// like any loop if that goes on. Result.Priority is ignored, as is any Result beside an error.
func Reconciler(r reconcile.Reconciler) queue.Reconciler[types.NamespacedName] {
	if r == nil {
		panic("bridge: Reconciler was given nil")
	}
	return queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		result, err := r.Reconcile(ctx, reconcile.Request{NamespacedName: key})
		switch {
		case errors.Is(err, reconcile.TerminalError(nil)):
			return queue.Permanent(err)
		case err == nil && (result.RequeueAfter > 0 || result.Requeue): //nolint:staticcheck // Reconcilers still set it.
			return queue.RequeueAfter(result.RequeueAfter)
		}
		return err
	})
}

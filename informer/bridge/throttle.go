package bridge

import (
	"cmp"
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// controller-runtime gives each informer a rate limiter of its own, so a config's QPS never holds up
// the first lists, however many kinds and namespaces there are. A reconq Client has one limiter. So
// the bridge's lists skip that limiter, and are slowed only by their backoff after a failure.

type unthrottledKey struct{}

// unthrottled marks the context under which the cache lists and watches.
func unthrottled(ctx context.Context) context.Context {
	return context.WithValue(ctx, unthrottledKey{}, true)
}

// limiterOf returns the limiter for a cache's Client, or nil for none. A RateLimiter in the config
// holds up every request, as it does in controller-runtime.
func limiterOf(cfg *rest.Config) flowcontrol.RateLimiter {
	if cfg.RateLimiter != nil || cfg.QPS <= 0 {
		return cfg.RateLimiter
	}
	return requestLimiter{flowcontrol.NewTokenBucketRateLimiter(cfg.QPS, cmp.Or(cfg.Burst, rest.DefaultBurst))}
}

// A requestLimiter holds up every request but the cache's own.
type requestLimiter struct{ flowcontrol.RateLimiter }

func (l requestLimiter) Wait(ctx context.Context) error {
	if ctx.Value(unthrottledKey{}) != nil {
		return nil
	}
	return l.RateLimiter.Wait(ctx)
}

package queue

import (
	"context"
	"errors"
	"reflect"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const maxWorkers = 100_000

// settings are what options set. They do not change after New.
type settings struct {
	workerCount                  int
	maxAttempts                  int // zero for no limit
	backoffFirst, backoffLimit   time.Duration
	taskLimit                    int // zero for no limit
	retryRate                    rate.Limit
	retryBurst                   int
	timeout, gracePeriod         time.Duration
	debounceQuiet, debounceLimit time.Duration
	minInterval, loopDelay       time.Duration
	trace                        func(context.Context, RunInfo) (context.Context, func(error))
	recoverPanics                bool

	// An Option has no type parameter, so that most need no type argument. These
	// get their types in configure.
	anyLimiter, anyGiveUp, anyGroup any
}

// callbacks are the settings that depend on the key type.
type callbacks[K comparable] struct {
	reconcile  func(context.Context, K) error
	giveUp     func(context.Context, K, error) // may be nil
	limiter    workqueue.TypedRateLimiter[K]   // may be nil
	group      func(K) string
	keyOf      func(metav1.Object) K // nil if AddObject cannot make a K
	mayHoldNaN bool                  // false for the usual key types, which spares them a check
}

func configure[K comparable](r Reconciler[K], opts []Option) (settings, callbacks[K], error) {
	s := settings{
		workerCount:  1,
		backoffFirst: 5 * time.Millisecond, backoffLimit: 5 * time.Minute,
		retryRate: 100, retryBurst: 1000,
		gracePeriod:   20 * time.Second,
		loopDelay:     time.Second,
		recoverPanics: true,
	}
	errs := []error{require(r.reconcile != nil, "WithReconciler: the function is nil")}
	for i, opt := range opts {
		if errs = append(errs, require(opt != nil, "option %d is nil", i+1)); opt != nil {
			errs = append(errs, opt(&s))
		}
	}

	c := callbacks[K]{reconcile: r.reconcile, group: func(K) string { return "" }}
	switch c := any(&c).(type) {
	case *callbacks[types.NamespacedName]:
		c.keyOf = nameOf
		c.group = func(key types.NamespacedName) string { return key.Namespace }
	case *callbacks[string]:
		c.keyOf = stringKey
	}
	c.mayHoldNaN = c.keyOf == nil
	errs = append(errs,
		assign[K](&c.limiter, s.anyLimiter, "WithRateLimiter"),
		assign[K](&c.giveUp, s.anyGiveUp, "WithGiveUp"),
		assign[K](&c.group, s.anyGroup, "WithFairness"))
	return s, c, errors.Join(errs...)
}

// assign stores an option's value, if it was given, and checks its type.
func assign[K, T any](to *T, value any, option string) error {
	if value == nil {
		return nil
	}
	var ok bool
	*to, ok = value.(T)
	return require(ok, "%s: %T is not for the queue's key type, %v", option, value, reflect.TypeFor[K]())
}

func stringKey(obj metav1.Object) string {
	if obj.GetNamespace() == "" {
		return obj.GetName()
	}
	return obj.GetNamespace() + "/" + obj.GetName()
}

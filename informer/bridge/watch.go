package bridge

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/informer"
)

// A watch is one reconq informer, for one entry of the options' namespaces.
//
// A reconq informer has synced only when its handlers have too, whereas a read of
// controller-runtime's cache waits for no handler. So handlers are added once it is filled.
type watch struct {
	*informer.Informer[informer.Object]
	owner      *kindInformer
	namespace  string // or cache.AllNamespaces
	shared     bool
	syncPeriod time.Duration

	settled chan struct{} // is closed when the watch is filled, or never will be
	err     error         // why it never will be; set before settled is closed

	mu      sync.Mutex
	filled  bool
	waiting []func()
}

// newWatch takes a complete Config.
func newWatch(owner *kindInformer, example client.Object, namespace string, c cache.Config) *watch {
	f := informer.Filter[informer.Object]{
		Namespace: namespace, LabelSelector: c.LabelSelector.String(), FieldSelector: c.FieldSelector.String(),
		Transform: adaptTransform(c.Transform),
	}
	if owner.namespaced && namespace == cache.AllNamespaces {
		// A selector that names a namespace needs rights in that one only.
		f.Namespace, _ = c.FieldSelector.RequiresExactMatch(namespaceField)
	}
	opts := []informer.Option{informer.KeepManagedFields()}
	if *c.UnsafeDisableDeepCopy {
		opts = append(opts, informer.Shared())
	}
	return &watch{
		Informer: informer.NewFor(owner.cache.client, example, f, opts...),
		owner:    owner, namespace: namespace, shared: *c.UnsafeDisableDeepCopy, syncPeriod: *c.SyncPeriod,
		settled: make(chan struct{}),
	}
}

// adaptTransform turns a transform's failure into a panic, which makes that one object unreadable.
// It makes one call at a time, as client-go does, since a transform may keep state without a lock.
func adaptTransform(transform toolscache.TransformFunc) func(informer.Object) informer.Object {
	if transform == nil {
		return nil
	}
	var mu sync.Mutex
	return func(obj informer.Object) informer.Object {
		mu.Lock()
		defer mu.Unlock()
		trimmed, err := transform(obj)
		if err != nil {
			panic(err)
		}
		return trimmed.(informer.Object)
	}
}

// fill waits for the first list, and then calls the functions that waited for it.
func (w *watch) fill() {
	defer close(w.settled)
	if err := w.WaitForSync(w.owner.ctx); err != nil {
		w.err = fmt.Errorf("bridge: %s is %w: %w", w.owner.kind.Kind, informer.ErrUnavailable, err)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.waiting {
		f()
	}
	w.filled, w.waiting = true, nil
	w.owner.filled.finishOne()
}

// whenFilled calls f now if the watch is filled, and otherwise just before anyone learns that it is.
func (w *watch) whenFilled(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.filled {
		f()
	} else {
		w.waiting = append(w.waiting, f)
	}
}

// waitUntilFilled fails with a Timeout if ctx ends first, as controller-runtime's cache does.
func (w *watch) waitUntilFilled(ctx context.Context) error {
	select {
	case <-w.settled:
	case <-ctx.Done():
	case <-w.owner.ctx.Done():
	}
	select {
	case <-w.settled:
		return w.err
	default:
	}
	cause := cmp.Or(w.Err(), ctx.Err(), w.owner.ctx.Err())
	timeout := apierrors.NewTimeoutError("the informer of "+w.owner.kind.Kind+" has not synced", 0)
	return fmt.Errorf("%w, and is %w: %w", timeout, informer.ErrUnavailable, cause)
}

package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/reconq/reconq/informer"
)

// A watch is one reconq informer, for one entry of the options' namespaces.
//
// A reconq informer has synced only when its handlers have too, whereas a read of controller-runtime's cache
// waits for no handler. So handlers are added only after the informer's first list.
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

// newWatch takes a complete config.
func newWatch(owner *kindInformer, namespace string, c config) *watch {
	f := informer.Filter[informer.Object]{
		Namespace: namespace, LabelSelector: c.LabelSelector.String(), FieldSelector: c.FieldSelector.String(),
		Transform: owner.adaptTransform(c.Transform),
	}
	if owner.namespaced && namespace == cache.AllNamespaces {
		// A selector that names a namespace needs rights in that one only.
		f.Namespace, _ = c.FieldSelector.RequiresExactMatch(namespaceField)
	}
	opts := []informer.Option{informer.KeepManagedFields(), informer.WithMapping(owner.mapping)}
	if *c.UnsafeDisableDeepCopy {
		opts = append(opts, informer.Shared())
	}
	return &watch{
		Informer: informer.NewFor(owner.cache.client, owner.newObject(), f, opts...),
		owner:    owner, namespace: namespace, shared: *c.UnsafeDisableDeepCopy, syncPeriod: *c.syncPeriod,
		settled: make(chan struct{}),
	}
}

// adaptTransform turns a transform's failure into a panic, which makes that one object unreadable.
// It makes one call at a time, as client-go does, since a transform may keep state without a lock.
//
// A result of another type would make every object unreadable, and no handler would hear of any,
// so that mistake also ends the cache.
func (i *kindInformer) adaptTransform(transform toolscache.TransformFunc) func(informer.Object) informer.Object {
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
		if trimmed != nil && reflect.TypeOf(trimmed) != i.goType {
			err := fmt.Errorf("bridge: a transform turned a %v into a %T, but must keep the type: "+
				"clear the fields that you do not need, or watch only metadata, as with builder.OnlyMetadata", i.goType, trimmed)
			i.cache.fail(err)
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

// reportFailures gives each failed list or watch to the options' DefaultWatchErrorHandler.
func (w *watch) reportFailures() {
	i := w.owner
	reflector := toolscache.NewReflectorWithOptions(nil, i.newObject(), nil, toolscache.ReflectorOptions{Name: i.kind.String()})
	for err := range w.Failures(i.ctx) {
		if errors.Is(err, informer.ErrNotServed) { // A handler learns of a deleted CRD from client-go's 404.
			notFound := apierrors.NewGenericServerResponse(http.StatusNotFound, http.MethodGet, i.mapping.Resource.GroupResource(), "", "", 0, false)
			err = fmt.Errorf("%w: %w", notFound, err)
		}
		i.cache.onWatchError(i.ctx, reflector, err)
	}
}

// whenFilled calls f now if the watch has its first list. Otherwise f is called when that list arrives,
// before any waiting reader goes on.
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
	timeout := apierrors.NewTimeoutError(fmt.Sprintf("failed waiting for %v Informer to sync", w.owner.goType), 0)
	return fmt.Errorf("%w, so %s is %w: %w", timeout, w.owner.kind.Kind, informer.ErrUnavailable, cause)
}

package bridge

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/informer"
)

// A registration is one handler on each of an informer's watches.
type registration struct {
	ctx    context.Context // ends when the handler is removed, or its informer stops
	cancel context.CancelFunc
	synced *countdown

	mu    sync.Mutex
	added []*informer.Registration
}

func (i *kindInformer) AddEventHandler(h toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, toolscache.HandlerOptions{})
}

func (i *kindInformer) AddEventHandlerWithResyncPeriod(h toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(h, toolscache.HandlerOptions{ResyncPeriod: &period})
}

func (i *kindInformer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, o toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	if h == nil {
		return nil, errors.New("bridge: the handler is nil")
	}
	if i.IsStopped() {
		return nil, fmt.Errorf("bridge: %s: the handler was not added to shared informer because it has stopped already", i.kind.Kind)
	}
	r := &registration{synced: newCountdown("a handler of "+i.kind.String(), len(i.watches))}
	r.ctx, r.cancel = context.WithCancel(i.ctx)
	for _, w := range i.watches {
		period := w.resyncPeriod(o.ResyncPeriod)
		w.whenFilled(func() { r.addTo(w, h, period) })
	}
	return asRegistration(r), nil
}

func (i *kindInformer) RemoveEventHandler(handle toolscache.ResourceEventHandlerRegistration) error {
	r, ok := handle.(interface{ remove() })
	if !ok { // controller-runtime has the first words with one namespace, and the second with several.
		return fmt.Errorf("bridge: invalid key type %T: the registration is not a registration returned by this cache's informers", handle)
	}
	r.remove()
	return nil
}

func (r *registration) remove() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cancel()
	for _, added := range r.added {
		added.Remove()
	}
	r.added = nil
}

// resyncPeriod returns a handler's period, which is not positive if it gets no resyncs. The
// limits on what it may ask for are client-go's.
func (w *watch) resyncPeriod(asked *time.Duration) time.Duration {
	switch {
	case asked == nil:
		// Each handler strays by up to a tenth, so that controllers do not all resync at once.
		return time.Duration(float64(w.syncPeriod) * (0.9 + 0.2*rand.Float64()))
	case *asked <= 0 || w.syncPeriod <= 0:
		return 0
	case w.owner.cache.tasks.hasStarted():
		return max(*asked, time.Second, w.syncPeriod)
	}
	return max(*asked, time.Second)
}

// addTo adds the handler to a watch that is filled, unless it has been removed meanwhile.
func (r *registration) addTo(w *watch, h toolscache.ResourceEventHandler, period time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return
	}
	added := w.AddEventHandler(withoutFalseDeletes(r.ctx, w, h))
	r.added = append(r.added, added)
	w.owner.cache.tasks.add(func() {
		if added.WaitForSync(r.ctx) != nil {
			return
		}
		r.synced.finishOne()
		for resync := time.Tick(period); ; { // The channel is nil unless the period is positive.
			select {
			case <-resync:
				added.Resync()
			case <-r.ctx.Done():
				return
			}
		}
	})
}

func (r *registration) HasSynced() bool { return r.synced.isDone() }

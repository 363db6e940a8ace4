package bridge

import (
	"context"
	"fmt"
	"reflect"
	"runtime/debug"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
)

// reconq drops a cache that has long been forbidden, and gives handlers a delete for each object,
// with a reason. A controller-runtime handler cannot see the reason, and may clean up after an
// object that still exists. So such deletes are held until the cache knows again.

// recheckInterval is how often the cache is asked about the deletes that are held.
const recheckInterval = 5 * time.Second

// reconqHandler is the type of the handlers from package handler, which are told the reason.
var reconqHandler = reflect.TypeOf(handler.ObjectHandler(func(informer.Object) {}))

// withoutFalseDeletes returns h as it is to be added to w, where it stays until ctx ends.
func withoutFalseDeletes(ctx context.Context, w *watch, h toolscache.ResourceEventHandler) toolscache.ResourceEventHandler {
	if reflect.TypeOf(h) == reconqHandler {
		return h
	}
	return &deleteHolder{ctx: ctx, watch: w, next: h}
}

type deleteHolder struct {
	ctx   context.Context
	watch *watch

	mu   sync.Mutex // is held during each call of next
	next toolscache.ResourceEventHandler
	held map[client.ObjectKey]client.Object // is not nil while recheck runs
}

func (d *deleteHolder) OnAdd(obj any, initial bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	added := obj.(client.Object)
	key := client.ObjectKeyFromObject(added)
	switch old := d.held[key]; {
	case old == nil:
		d.next.OnAdd(added, initial)
	case old.GetUID() == added.GetUID():
		delete(d.held, key)
		d.next.OnUpdate(old, added)
	default:
		d.releaseLocked(key)
		d.next.OnAdd(added, initial)
	}
}

func (d *deleteHolder) OnUpdate(oldObj, newObj any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.next.OnUpdate(oldObj, newObj)
}

func (d *deleteHolder) OnDelete(obj any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	deleted := obj.(client.Object)
	if deleted.GetResourceVersion() != "" || d.isGone(deleted) { // A version means that a change removed it.
		d.next.OnDelete(deleted)
		return
	}
	if d.held == nil {
		d.held = map[client.ObjectKey]client.Object{}
		d.watch.owner.cache.tasks.add(d.recheck)
	}
	d.held[client.ObjectKeyFromObject(deleted)] = deleted
}

// isGone reports whether the cache knows that obj no longer exists.
func (d *deleteHolder) isGone(obj client.Object) bool {
	now, err := d.watch.Get(client.ObjectKeyFromObject(obj))
	return d.watch.owner.isUninstalled(d.ctx, err) || err == nil && (now == nil || now.GetUID() != obj.GetUID())
}

// recheck passes on each held delete once it proves true, until none is held.
func (d *deleteHolder) recheck() {
	for tick := time.Tick(recheckInterval); ; {
		select {
		case <-d.ctx.Done():
			return
		case <-tick:
		}
		finished := d.releaseGone()
		if finished {
			return
		}
	}
}

func (d *deleteHolder) releaseGone() (finished bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, obj := range d.held {
		if d.ctx.Err() == nil && d.isGone(obj) {
			d.releaseLocked(key)
		}
	}
	if len(d.held) == 0 {
		d.held = nil
	}
	return d.held == nil
}

// releaseLocked passes on a held delete as a tombstone, since the object's last state is unknown. A handler's
// panic costs only this event, as it does when the informer calls the handler.
func (d *deleteHolder) releaseLocked(key client.ObjectKey) {
	defer func() {
		if r := recover(); r != nil {
			log.FromContext(d.ctx).Error(fmt.Errorf("a handler panicked: %v", r), "Panic while handling an object",
				"kind", d.watch.owner.kind.Kind, "object", key, "stack", string(debug.Stack()))
		}
	}()
	obj := d.held[key]
	delete(d.held, key)
	d.next.OnDelete(toolscache.DeletedFinalStateUnknown{Key: toolscache.MetaObjectToName(obj).String(), Obj: obj})
}

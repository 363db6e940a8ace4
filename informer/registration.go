package informer

import (
	"context"
	"fmt"
	"path"
	"runtime"

	clientcache "k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/internal/cache"
)

// A Registration is one handler on one informer.
type Registration struct {
	mailbox *cache.Mailbox
}

// AddEventHandler gives h an add for each object in the cache, in the order of their
// names, and then every change. Package handler makes handlers that are typed and feed a
// queue.
//
// Calls come one at a time, in order for each object, on a goroutine that holds
// no lock: h may read, write and block, and delays no other handler. One that is
// over 1,000 events behind has each object's updates merged, but never loses an
// add or a delete. A call that takes 30 seconds is logged, with the place where h was
// added. A panic is logged and costs that one event. There are no periodic resyncs, and a
// relist sends nothing for unchanged objects.
//
// A delete carries the last state that h was given, with the resourceVersion that
// removed it, or none if that is unknown.
func (i *Informer[T]) AddEventHandler(h clientcache.ResourceEventHandler) *Registration {
	if h == nil {
		panic("informer: AddEventHandler needs a handler")
	}
	_, file, line, _ := runtime.Caller(1)
	place := fmt.Sprintf("%s:%d", path.Join(path.Base(path.Dir(file)), path.Base(file)), line)
	return &Registration{mailbox: i.view.AddHandler(h, place)}
}

// ShutdownHandlers removes every handler, as Registration.Remove does. The cache
// goes on.
func (i *Informer[T]) ShutdownHandlers() { i.view.RemoveHandlers() }

// HasSynced reports whether the cache has been filled, and the handler has
// returned from the events for what it held then.
func (r *Registration) HasSynced() bool { return r.mailbox.HasSynced() }

// WaitForSync waits until HasSynced, whatever other handlers do. It fails if ctx ends first, if
// the handler is removed, or as Informer.WaitForSync does.
func (r *Registration) WaitForSync(ctx context.Context) error { return r.mailbox.WaitForSync(ctx) }

// Resync gives the handler an update for each cached object, from its state to the same state,
// as client-go's periodic resync does. The updates follow the events that already wait, and
// Resync does not wait for them. It sends no request.
func (r *Registration) Resync() { r.mailbox.Resync() }

// Remove drops the handler and its waiting events. It does not wait for an event
// that is being delivered, so the handler itself may call it.
func (r *Registration) Remove() { r.mailbox.Remove() }

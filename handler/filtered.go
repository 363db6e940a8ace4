package handler

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/internal/event"
)

// Filtered shows h only the objects that keep accepts. An object that starts to match is an add. An object
// that stops matching is a delete with the reason LeftFilter. That delete carries the object's last matching
// state, with the resourceVersion that ended the match. A tombstone with only a key cannot be judged, and
// always passes.
//
// keep must depend on the object alone, since it is asked again about the old
// state in each update. For a set of namespaces that changes, use the informer's
// filter.
//
// After an object stops matching, h is not told of its deletion, so nothing would remove a finalizer from
// the object. The informer package's Finalize therefore refuses to add a finalizer if its queue is given
// such objects only through Filtered. If you add a finalizer yourself, remove it on the delete event, or
// have keep accept every object that carries it.
func Filtered[T metav1.Object](keep func(T) bool, h cache.ResourceEventHandler) cache.ResourceEventHandler {
	need(keep != nil && h != nil, "Filtered", "a function and a handler", nil)
	inner, ours := h.(*adapter)
	return &adapter{replayable: ours && inner.replayable, handle: func(e event.Event) {
		e.Partial = true
		if name, ok := e.Old.(*nameOnly); ok {
			if !ours {
				e.Old = named[T](name)
			}
			event.Deliver(h, e)
			return
		}
		was := e.Old != nil && keep(as[T](e.Old))
		is := e.New != nil && keep(as[T](e.New))
		switch {
		case !was && !is:
			return
		case !was:
			e.Old = nil
		case !is && e.New != nil:
			e.Old, e.New, e.Reason = withVersion(e.Old, e.New.GetResourceVersion()), nil, event.LeftFilter
		}
		event.Deliver(h, e)
	}}
}

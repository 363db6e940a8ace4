package handler

import (
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/queue"
)

// An adapter gives handle the same events whichever informer drives it: ours
// calls OnEvent, and client-go's calls the other three.
type adapter struct {
	handle     func(event.Event)
	needs      event.Needs
	replayable bool
	direct     bool
}

var _ event.Handler = (*adapter)(nil)

func (a *adapter) OnEvent(e event.Event) { a.handle(e) }

func (a *adapter) Needs() event.Needs { return a.needs }

func (a *adapter) Replayable() bool { return a.replayable }

func (a *adapter) Direct() bool { return a.direct }

func (a *adapter) OnAdd(obj any, initial bool) {
	event.Deliver(a, event.Event{New: as[metav1.Object](obj), Initial: initial})
}

func (a *adapter) OnUpdate(oldObj, newObj any) {
	e := event.Event{Old: as[metav1.Object](oldObj), New: as[metav1.Object](newObj)}
	if e.Old.GetUID() != e.New.GetUID() {
		event.Deliver(a, event.Event{Old: withVersion(e.Old, ""), Reason: event.Gone})
		e.Old = nil
	}
	event.Deliver(a, e)
}

// OnDelete gives no reason: client-go reports an object that leaves a selector
// in the same way as one that is gone.
func (a *adapter) OnDelete(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		event.Deliver(a, event.Event{Old: unwrap(tombstone)})
		return
	}
	event.Deliver(a, event.Event{Old: as[metav1.Object](obj)})
}

// needsOf returns the needs of an adapter whose function takes a T.
func needsOf[T metav1.Object](when []Predicate) event.Needs {
	return event.Needs{OnlyMetadata: reflect.TypeFor[T]() == reflect.TypeFor[queue.Object]() && areBuiltIn(when)}
}

// isAddObject reports whether f is the AddObject of a queue whose keys that method can make.
func isAddObject[T metav1.Object](f func(T)) bool {
	return isOneOf(f, (*queue.Queue[types.NamespacedName])(nil).AddObject, (*queue.Queue[string])(nil).AddObject)
}

// isOneOf reports whether the function f has the same code as one of the known functions.
func isOneOf(f any, known ...any) bool {
	return slices.ContainsFunc(known, func(k any) bool { return reflect.ValueOf(k).Pointer() == reflect.ValueOf(f).Pointer() })
}

// as returns obj as a T, and nil as the zero T.
func as[T metav1.Object](obj any) (typed T) {
	switch obj := obj.(type) {
	case nil:
		return typed
	case *nameOnly:
		return named[T](obj)
	case T:
		return obj
	default:
		panic(fmt.Sprintf("handler: got a %T, want a %v: is it on the right informer?", obj, reflect.TypeFor[T]()))
	}
}

package event

import (
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Facts are what a queue needs to know of the event that brought an object. A function
// such as Queue.AddObject is given only the object. A [Metadata] carries the facts itself. A
// whole object must be neither altered nor wrapped, so its facts are noted under its address
// while the handler runs.
type Facts struct {
	Initial, Merged, Partial bool // as in an Event
	Deleted                  bool // The event is a delete, for any reason but Unavailable.
	Direct                   bool // as in a Handler
	// Origins has the handler that was given the object. If several handlers have the same object at once,
	// Origins has all of them. It is empty unless all of them are replayable.
	Origins []Origin
}

// inDelivery has the objects of the handlers' calls that are in progress. An object from a shared cache may
// be in several calls at once.
var inDelivery = struct {
	sync.RWMutex
	objects map[metav1.Object][]*Facts
}{objects: map[metav1.Object][]*Facts{}}

// needsNote reports whether obj's facts are kept in inDelivery. Only a pointer has an address to keep them under.
func needsNote(obj metav1.Object) bool {
	_, isMetadata := obj.(*Metadata)
	return !isMetadata && reflect.ValueOf(obj).Kind() == reflect.Pointer
}

// note makes FactsOf return facts for obj, which may be nil, until forget is called.
func note(obj metav1.Object, facts *Facts) {
	if m, ok := obj.(*Metadata); ok {
		m.facts = *facts
	} else if needsNote(obj) {
		inDelivery.Lock()
		defer inDelivery.Unlock()
		inDelivery.objects[obj] = append(inDelivery.objects[obj], facts)
	}
}

func forget(obj metav1.Object, facts *Facts) {
	if !needsNote(obj) {
		return
	}
	inDelivery.Lock()
	defer inDelivery.Unlock()
	if others := slices.DeleteFunc(inDelivery.objects[obj], func(f *Facts) bool { return f == facts }); len(others) > 0 {
		inDelivery.objects[obj] = others
	} else {
		delete(inDelivery.objects, obj)
	}
}

// FactsOf returns the facts of the event whose handler was given obj, or none outside
// such a call. If several calls have the same object, it errs towards running a key
// sooner.
func FactsOf(obj metav1.Object) Facts {
	if m, ok := obj.(*Metadata); ok {
		return m.facts
	}
	if !needsNote(obj) {
		return Facts{}
	}
	inDelivery.RLock()
	defer inDelivery.RUnlock()
	all := inDelivery.objects[obj]
	if len(all) == 0 {
		return Facts{}
	}
	sum := *all[0]
	for _, f := range all[1:] {
		sum.Initial, sum.Merged = sum.Initial && f.Initial, sum.Merged || f.Merged
		sum.Partial, sum.Deleted, sum.Direct = sum.Partial || f.Partial, sum.Deleted && f.Deleted, sum.Direct && f.Direct
		if len(f.Origins) == 0 || len(sum.Origins) == 0 {
			sum.Origins = nil
		} else if !slices.Contains(sum.Origins, f.Origins[0]) {
			sum.Origins = slices.Concat(sum.Origins, f.Origins)
		}
	}
	return sum
}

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

// A noted is one object in one handler's call.
type noted struct {
	obj   metav1.Object // a pointer
	facts *Facts
}

// inDelivery has the objects of the handlers' calls that are in progress. An object from a shared cache may
// be in several calls at once.
var inDelivery = struct {
	sync.RWMutex
	objects map[metav1.Object][]*Facts
}{objects: map[metav1.Object][]*Facts{}}

func hasAddress(obj metav1.Object) bool { return reflect.ValueOf(obj).Kind() == reflect.Pointer }

func note(obj metav1.Object, facts *Facts) noted {
	if m, ok := obj.(*Metadata); ok {
		m.facts = *facts
		return noted{}
	}
	if !hasAddress(obj) {
		return noted{}
	}
	inDelivery.Lock()
	defer inDelivery.Unlock()
	inDelivery.objects[obj] = append(inDelivery.objects[obj], facts)
	return noted{obj: obj, facts: facts}
}

func (n noted) remove() {
	if n.obj == nil {
		return
	}
	inDelivery.Lock()
	defer inDelivery.Unlock()
	all := inDelivery.objects[n.obj]
	if len(all) == 1 {
		delete(inDelivery.objects, n.obj)
		return
	}
	i := slices.Index(all, n.facts)
	inDelivery.objects[n.obj] = slices.Delete(all, i, i+1)
}

// FactsOf returns the facts of the event whose handler was given obj, or none outside
// such a call. If several calls have the same object, it errs towards running a key
// sooner.
func FactsOf(obj metav1.Object) Facts {
	if m, ok := obj.(*Metadata); ok {
		return m.facts
	}
	if !hasAddress(obj) {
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

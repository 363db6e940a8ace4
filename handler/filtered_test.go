package handler_test

import (
	"fmt"
	"testing"

	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/internal/event"
)

func TestADeletesReasonSurvivesAFilter(t *testing.T) {
	var got journal
	h := handler.Filtered(isKept, handler.Events(got.event))
	for _, reason := range []event.Reason{event.Unknown, event.Gone, event.LeftFilter, event.Unavailable} {
		event.Deliver(h, event.Event{Old: pod("a", kept), Reason: reason})
	}
	got.expect(t, "Deleted a:u@1 Unknown", "Deleted a:u@1 Gone", "Deleted a:u@1 LeftFilter", "Deleted a:u@1 Unavailable")
}

func TestAMergedUpdateBypassesPredicatesButNotFilters(t *testing.T) {
	var got journal
	h := handler.Filtered(isKept, handler.Events(got.event, handler.LabelsChanged))
	event.Deliver(h, event.Event{Old: pod("single", kept), New: pod("single", kept, version(2))})
	event.Deliver(h, event.Event{Old: pod("merged", kept), New: pod("merged", kept, version(3)), Merged: true})
	event.Deliver(h, event.Event{Old: pod("outside"), New: pod("outside", version(3)), Merged: true})
	got.expect(t, "Updated merged:u@1 merged:u@3")
}

func TestFilteredDrivesAPlainHandler(t *testing.T) {
	var got journal
	h := handler.Filtered(isKept, cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(obj any, initial bool) { got.add(fmt.Sprintf("add %T, initial %v", obj, initial)) },
		UpdateFunc: func(_, obj any) { got.add(fmt.Sprintf("update %T", obj)) },
		DeleteFunc: func(obj any) { got.add(fmt.Sprintf("delete %T", obj)) },
	})
	h.OnAdd(pod("a", kept), true)
	h.OnUpdate(pod("a", kept), pod("a", kept))
	h.OnUpdate(pod("a", kept), pod("a"))
	h.OnUpdate(pod("a"), pod("a", kept))
	h.OnDelete(cache.DeletedFinalStateUnknown{Key: "ns/a", Obj: pod("a", kept)})
	h.OnDelete(cache.DeletedFinalStateUnknown{Key: "ns/b", Obj: pod("b")})
	got.expect(t, "add *v1.Pod, initial true", "update *v1.Pod", "delete *v1.Pod", "add *v1.Pod, initial false", "delete *v1.Pod")
}

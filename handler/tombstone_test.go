package handler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/handler"
)

func TestATombstoneWithOnlyAKeyGivesAnObjectWithOnlyItsName(t *testing.T) {
	var got journal
	note := func(obj metav1.Object) { got.add(fmt.Sprintf("%T %s|%s", obj, obj.GetNamespace(), obj.GetName())) }
	pods := handler.ObjectHandler(func(p *corev1.Pod) { note(p) })
	never := func(metav1.Object) bool { return false }
	plain := cache.ResourceEventHandlerFuncs{DeleteFunc: func(obj any) { note(obj.(metav1.Object)) }}

	for name, c := range map[string]struct {
		h         cache.ResourceEventHandler
		key, want string
	}{
		"typed":                  {pods, "ns/a", "*v1.Pod ns|a"},
		"cluster-scoped":         {pods, "a", "*v1.Pod |a"},
		"a key of another form":  {pods, "x/y/z", "*v1.Pod |x/y/z"},
		"any object":             {handler.ObjectHandler(note), "ns/a", "*v1.PartialObjectMetadata ns|a"},
		"unstructured":           {handler.ObjectHandler(func(u *unstructured.Unstructured) { note(u) }), "ns/a", "*unstructured.Unstructured ns|a"},
		"past an untyped filter": {handler.Filtered(never, pods), "ns/a", "*v1.Pod ns|a"},
		"to a plain handler":     {handler.Filtered(isKept, plain), "ns/a", "*v1.Pod ns|a"},
	} {
		t.Run(name, func(t *testing.T) {
			c.h.OnDelete(cache.DeletedFinalStateUnknown{Key: c.key})
			got.expect(t, c.want)
		})
	}
}

func TestADeleteChangesTheVersionOfACopyAndNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		remove  func(cache.ResourceEventHandler, *corev1.Pod)
		version string
	}{
		"a tombstone": {func(h cache.ResourceEventHandler, p *corev1.Pod) {
			h.OnDelete(cache.DeletedFinalStateUnknown{Key: "ns/a", Obj: p})
		}, ""},
		"a changed UID": {func(h cache.ResourceEventHandler, p *corev1.Pod) {
			h.OnUpdate(p, pod("a", uid("v"), version(2)))
		}, ""},
		"leaving a filter": {func(h cache.ResourceEventHandler, p *corev1.Pod) {
			handler.Filtered(isKept, h).OnUpdate(p, pod("a", version(2)))
		}, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			var deleted *corev1.Pod
			cached := pod("a", kept)
			c.remove(handler.Events(func(e handler.Event[*corev1.Pod]) {
				if e.Type == handler.Deleted {
					deleted = e.Old
				}
			}), cached)

			want := pod("a", kept)
			if diff := cmp.Diff(want, cached); diff != "" {
				t.Errorf("the cache's object changed:\n%s", diff)
			}
			want.ResourceVersion = c.version
			if diff := cmp.Diff(want, deleted); diff != "" {
				t.Errorf("deleted object (-want +got):\n%s", diff)
			}
		})
	}
}

func TestATombstoneKeepsTheTypeThatATransformMade(t *testing.T) {
	type wrapper struct{ *corev1.Pod }
	var got journal
	h := handler.ObjectHandler(func(w wrapper) { got.add(w.Name) })
	h.OnDelete(cache.DeletedFinalStateUnknown{Key: "ns/a", Obj: wrapper{pod("a")}})
	got.expect(t, "a")
}

func TestAnObjectOfTheWrongTypePanicsNamingBothTypes(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "got a *v1.Pod, want a *v1.Node") {
			t.Errorf("panic: %s", got)
		}
	}()
	handler.ObjectHandler(func(*corev1.Node) {}).OnAdd(pod("a"), false)
}

package bridge_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// marker names an object of each kind in each namespace. A handler that has seen a change to it
// has seen every earlier event of that watch.
const marker = "marker"

// A watcher is the handler on one informer.
type watcher struct {
	informer     cache.Informer
	registration toolscache.ResourceEventHandlerRegistration
	resyncs      bool // Without them, an update that changes nothing is an event like any other.

	mu       sync.Mutex
	events   []event
	markers  map[string]string // the marker's last version, for each namespace that is watched
	resynced sets.Set[client.ObjectKey]
}

type event struct {
	what    string
	objects []client.Object // an update's are the old and the new
}

func (w *watcher) OnAdd(obj any, initial bool) {
	w.record("add, initial "+strconv.FormatBool(initial), obj)
}
func (w *watcher) OnUpdate(oldObj, newObj any) { w.record("update", oldObj, newObj) }
func (w *watcher) OnDelete(obj any)            { w.record("delete", obj) }

func (w *watcher) record(what string, objects ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	e := event{what: what}
	for _, obj := range objects {
		e.objects = append(e.objects, obj.(client.Object).DeepCopyObject().(client.Object))
	}
	last := e.objects[len(e.objects)-1]
	switch {
	case w.resyncs && what == "update" && e.objects[0].GetResourceVersion() == last.GetResourceVersion():
		w.resynced.Insert(client.ObjectKeyFromObject(last))
	case last.GetName() == marker:
		w.markers[last.GetNamespace()] = last.GetResourceVersion()
	default:
		w.events = append(w.events, e)
	}
}

// isBehind reports whether the watcher covers the marker's namespace, and has yet to see this version.
func (w *watcher) isBehind(m client.Object) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	version, watched := w.markers[m.GetNamespace()]
	return watched && version != m.GetResourceVersion()
}

// take returns the events so far, which are in order only for each object.
func (w *watcher) take() (events []event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	events, w.events = w.events, nil
	slices.SortStableFunc(events, func(a, b event) int { return compareKeys(a.objects[0], b.objects[0]) })
	return events
}

func compareKeys(a, b client.Object) int {
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}

// watch gives a shape's informer a handler and two indexes, of which one has several keys an object.
func (s *script) watch(sh shape) {
	example := sh.object(client.ObjectKey{})
	check(s.cache.IndexField(s.ctx, example, "tier", func(obj client.Object) []string { return []string{obj.GetLabels()["tier"]} }))
	check(s.cache.IndexField(s.ctx, example, "labels", func(obj client.Object) []string { return slices.Collect(maps.Values(obj.GetLabels())) }))
	w := &watcher{informer: must(s.cache.GetInformer(s.ctx, example)), resyncs: s.resyncs, markers: map[string]string{}, resynced: sets.New[client.ObjectKey]()}
	w.registration = must(w.informer.AddEventHandler(w))
	s.watchers[sh] = w
}

// catchUp waits until a kind's handlers have synced and have every event in the given namespaces,
// and notes their events.
func (s *script) catchUp(kind schema.GroupVersionKind, namespaces ...string) {
	var markers []client.Object
	for _, namespace := range namespaces {
		m := shape{kind, "metadata"}.object(client.ObjectKey{Namespace: namespace, Name: marker})
		check(admin.Patch(s.ctx, m, mergePatch(`{"metadata": {"annotations": {"line": "%d"}}}`, len(s.lines))))
		markers = append(markers, m)
	}
	for _, form := range forms {
		sh := shape{kind, form}
		w := s.watchers[sh]
		check(wait.PollUntilContextTimeout(s.ctx, time.Millisecond, harness.Patience, true, func(context.Context) (bool, error) {
			return w.registration.HasSynced() && !slices.ContainsFunc(markers, w.isBehind), nil
		}))
		for _, e := range w.take() {
			s.noteEvent(sh, e)
		}
	}
}

// awaitResyncs waits until each handler has had a resync of just the objects that are cached.
func (s *script) awaitResyncs() {
	for _, w := range s.watchers {
		w.mu.Lock()
		w.resynced.Clear()
		w.mu.Unlock()
	}
	for sh, w := range s.watchers {
		list, want := sh.list(), sets.New[client.ObjectKey]()
		check(s.cache.List(s.ctx, list))
		for _, obj := range must(meta.ExtractList(list)) {
			want.Insert(client.ObjectKeyFromObject(obj.(client.Object)))
		}
		harness.Eventually(s.t, "a resync of each "+sh.String(), func() error {
			w.mu.Lock()
			defer w.mu.Unlock()
			return errorUnless(w.resynced.Equal(want))
		})
	}
}

func errorUnless(done bool) error {
	if !done {
		return errors.New("not yet")
	}
	return nil
}
